require_relative "chiri/result"
require_relative "chiri/scratch"
require_relative "chiri/windows"
Chiri::Command.path
require Chiri::Command::EXTENSION

# Profiles a part of this program. docs/gem.md is the manual. The extension defines `pause`, `resume`,
# `running?`, `mark`, `label` and `span`.
module Chiri
  FLAGS = { exact: 1, embed_source: 2, paused: 4, thread: 1 << 16 }.freeze
  private_constant :FLAGS, :Native, :Windows

  autoload :Rack, File.join(__dir__, "chiri/rack")

  class << self
    # Profiles the block and returns the Result. However the block ends, the profile is saved.
    # With `thread: true` it has only the calling thread, and other threads may have theirs meanwhile.
    def profile(path = nil, thread: false, **options, &block)
      raise ArgumentError, "Chiri.profile needs a block; without one, use Chiri.start" unless block
      return profile_thread(path, **options, &block) if thread

      ticket = Object.new
      start_with(ticket, path, **options)
      begin
        value = yield
        has_returned = true
      ensure
        result = has_returned ? stop : stop_without_raising
      end
      result&.value = value
      result
    ensure
      # An interrupt may land after the start, or before the stop. None can come before this call.
      Native.release(ticket)
    end

    # Starts to profile every thread, and the children of fork. With `every:`, `path` is a folder.
    def start(path = nil, thread: false, **options)
      raise ArgumentError, "the profile of one thread needs a block: use Chiri.profile" if thread

      start_with(nil, path, **options)
    end

    # Saves the profile and returns the Result. The child of a fork only leaves it, and gets nil.
    def stop
      path = Native.finish
      return leave unless path

      Result.load(path) if File.file?(path)
    end

    # What has been measured so far, as a Result that is also saved if there is a `path`.
    def snapshot(path = nil)
      scratch = Scratch.new unless path
      Native.snapshot(File.path(path || scratch.path))
      path ? Result.load(path) : Result.new(File.binread(scratch.path))
    ensure
      scratch&.remove
    end

    private

    # Without a path it keeps no file, since the default one would be every thread's.
    def profile_thread(path, **options)
      raise ArgumentError, "every: is for the whole process; leave thread: out" if options[:every]

      ticket = []
      scratch = Scratch.new unless path
      guard = guard_against_abandonment(ticket, scratch)
      file = File.expand_path(path || scratch.path)
      start_with(ticket, file, **options, thread: true)
      value = yield
      Result.new(File.binread(file), path && file).tap { _1.value = value } if Native.release_thread(ticket, true)
    ensure
      Native.release_thread(ticket, false)
      scratch&.remove
      ObjectSpace.undefine_finalizer(guard) if guard && ticket.empty?
    end

    # A fiber that is never resumed runs no `ensure`, and only the collector can tell that it is lost.
    # Under a scheduler, the profile in the way is rather that of a fiber that waits.
    def guard_against_abandonment(ticket, scratch)
      GC.start if Native.thread_running? && !Fiber.scheduler
      Object.new.tap { ObjectSpace.define_finalizer(_1, discarder(ticket, scratch)) }
    end

    def discarder(ticket, scratch)
      proc do
        Native.discard_thread(ticket)
        scratch&.remove
      end
    end

    def start_with(ticket, path, mode: nil, source: nil, clock: nil, frequency: nil, interval: nil, **others)
      flags = others.except(*Windows::OPTIONS)
      path &&= File.path(path)
      mode &&= Array(mode).join(",")
      switches = flags.except(:paused, :thread).transform_values { _1 && true }
      sampling = { mode:, source:, frequency:, interval:, **switches }
      command = Windows.command(path, sampling, **others.slice(*Windows::OPTIONS))
      @owner = Process.pid unless running?
      Native.start(ticket, path, mode, source&.to_s, clock&.to_s, frequency || 0, interval || 0,
                   bits_of(flags), command)
      @window_owner = command && Process.pid
      stop_windows_at_exit if command
      nil
    end

    # A Ruby that ends by a signal, as Puma does by SIGTERM, runs no destructor of the library's. A finalizer
    # runs then too, and after every at_exit, in which a whole program may run.
    def stop_windows_at_exit
      @stop_windows_at_exit ||= Object.new.tap { ObjectSpace.define_finalizer(_1, method(:stop_windows).to_proc) }
    end

    def stop_windows(_id) = @window_owner == Process.pid && stop_without_raising

    def bits_of(flags)
      flags.sum do |name, is_set|
        FLAGS.fetch(name) { raise ArgumentError, "unknown keyword: #{name.inspect}" } * (is_set ? 1 : 0)
      end
    end

    # The profile is another process's to save: this one's parent's, or that of `chiri record`.
    def leave
      snapshot if running? && @owner == Process.pid
    ensure
      Native.stop
    end

    # The block's own exception is the one that the program must see.
    def stop_without_raising
      stop if running?
    rescue Error => e
      warn "chiri: #{e.message}"
    end
  end
end

require_relative "chiri/rails" if defined?(Rails::Application)
require_relative "chiri/sidekiq" if defined?(Sidekiq.configure_server)
