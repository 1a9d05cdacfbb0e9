require_relative "reader"

module RubyProf
  # One measurement, and afterwards its result.
  class Profile
    ITERATORS = [*Enumerable.instance_methods(false), :each, :each_index, :each_key, :each_value, :each_pair,
                 :map!, :collect!, :select!, :reject!, :sort!, :sort_by!, :delete_if, :keep_if].freeze
    COMMON_METHODS = (
      %w[Enumerable Enumerator Array Hash Set].product(ITERATORS).map { _1.join("#") } +
      %w[BasicObject#!= Class#new GC.start Hash#[] Hash#[]= Hash#fetch Integer#times Kernel#dup
         Kernel#initialize_dup Kernel#public_send Kernel#send Kernel#tap Proc#call Proc#yield Range#each
         String#gsub String#gsub! String#sub String#sub!]
    ).freeze
    OPTIONS = %i[measure_mode include_threads exclude_threads exclude_common merge_fibers allow_exceptions].freeze
    private_constant :ITERATORS, :COMMON_METHODS, :OPTIONS

    attr_reader :measure_mode
    # The Chiri::Result, once stopped.
    attr_reader :result

    def self.profile(options = {}, &block) = new(options).profile(&block)

    def initialize(options = {})
      options = { measure_mode: options } unless options.is_a?(Hash)
      @measure_mode = options[:measure_mode] || WALL_TIME
      is_known = Chiri::Measure::ALL.each_index.include?(@measure_mode)
      raise ArgumentError, "Unknown measure mode: #{@measure_mode.inspect}" unless is_known

      @options = check(options)
      @excluded_methods = options[:exclude_common] ? COMMON_METHODS.dup : []
      @ruby_threads = {}
      @running = @paused = false
    end

    def measure = Chiri::Measure::ALL.fetch(measure_mode)
    def measure_mode_string = measure.name
    def running? = @running
    def paused? = @paused

    def profile
      raise ArgumentError, "A block must be provided to the profile method." unless block_given?
      raise "RubyProf.start was already called" if @running

      begin
        start
        yield self
      ensure
        stop if @running
      end
      self
    end

    def start
      raise "RubyProf.start was already called" if @running

      note_threads
      start_chiri
      self
    end

    def stop
      raise "RubyProf.start was not yet called" unless @running

      begin
        @result = Chiri.stop
      ensure
        @running = @paused = false
        Chiri.stop if Chiri.running? # an interrupt came before the stop
        @scratch.remove
      end
      note_threads
      @threads = nil
      self
    end

    def pause
      raise "RubyProf is not running." unless @running

      Chiri.pause
      @paused = true
      self
    end

    # With a block, it pauses again afterwards.
    def resume
      raise "RubyProf is not running." unless @running

      @paused = false
      Chiri.resume
      defined?(yield) ? yield(self) : self
    ensure
      pause if @running && defined?(yield)
    end

    def threads
      return [] unless @scratch

      @threads = nil if @running
      @threads ||= Reader.new(measure, @excluded_methods, merges: @options[:merge_fibers])
                         .threads(finished_result, @ruby_threads).select { wanted?(_1.id) }
    end

    # In one of chiri's formats, without the excluded methods and threads.
    def export(format)
      tids = finished_result.rows(by: :thread, metric: measure.metric).map { _1.name[/(\d+)\)\z/, 1].to_i }
      wanted = tids.select { wanted?(@ruby_threads.fetch(_1, _1)) }
      raise Chiri::Error, "every thread of the profile is excluded" if wanted.empty? && tids.any?

      hidden = /\A(#{@excluded_methods.map { Regexp.escape(_1) }.join("|")})\z/ if @excluded_methods.any?
      result.export(format, metric: measure.metric, frames: :ruby, hide: hidden, thread: (wanted if wanted != tids))
    end

    # Makes one thread of all the threads and fibers that begin with the same method.
    def merge!
      @options = @options.merge(merge_fibers: true)
      @threads = nil
      self
    end

    def exclude_common_methods! = @excluded_methods.concat(COMMON_METHODS)
    def exclude_method!(owner, name) = exclude_methods!(owner, name)
    def exclude_singleton_methods!(owner, *names) = exclude_methods!(owner.singleton_class, names)

    def exclude_methods!(owner, *names)
      raise ArgumentError, "chiri can exclude only the methods of named classes" if owner.to_s.match?(/:0x\h+>/)

      @threads = nil
      prefix = owner.singleton_class? ? "#{owner.to_s[/:(.*)>/, 1]}." : "#{owner.name}#"
      @excluded_methods.concat(names.flatten.map { "#{prefix}#{_1}" })
      self
    end

    def inspect = "#<RubyProf::Profile #{measure_mode_string}>"

    private

    def check(options)
      name, = options.find { |key, value| value && !OPTIONS.include?(key) }
      hint = "; use measure_mode: RubyProf::ALLOCATIONS" if name == :track_allocations
      raise ArgumentError, "chiri's RubyProf::Profile has no option #{name.inspect}#{hint}" if name

      options
    end

    def finished_result
      raise Chiri::Error, "the profile is still running; call stop first" if @running

      result or raise Chiri::Error, "the profile has no result in this process; start it after the fork"
    end

    # An interrupt may come before or after the profile has started.
    def start_chiri
      is_ours = !Chiri.running?
      scratch = @scratch = Chiri::Scratch.new
      Chiri.start(scratch.path, **measure.options)
    rescue Chiri::Error
      is_ours = false
      raise
    ensure
      @running = is_ours && Chiri.running?
      scratch&.remove unless @running
    end

    # The profile knows threads by the kernel's ids, and Ruby forgets those when a thread ends.
    def note_threads
      [::Thread.current, *::Thread.list].each { @ruby_threads[_1.native_thread_id] ||= _1.object_id }
    end

    def wanted?(id)
      included, excluded = @options.values_at(:include_threads, :exclude_threads).map { _1&.map(&:object_id) }
      (included.nil? || included.include?(id)) && !excluded&.include?(id)
    end
  end
end
