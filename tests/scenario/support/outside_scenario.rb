# What the tests of interpreters seen from outside share. Each attaches to a process that it has started.
require "timeout"
require_relative "perf_events"
require_relative "ruby_scenario"
require_relative "waiting"

class OutsideScenario < RubyScenario
  include PerfEvents
  include Waiting

  WAYS = %i[bpf stops].freeze
  # ./dev soak tries every program on every Ruby, both ways.
  IS_THOROUGH = ENV.key?("CHIRI_THOROUGH")
  TROUBLE = /native frames|cannot find/
  WAITING_CALLS = (X86_64 ? [7, 232, 271, 281] : [22, 73]).freeze # poll and epoll

  # To the kernel, root without capabilities is an ordinary user. Unlike `nobody`, it can reach the checkout.
  ORDINARY = (Process.uid.zero? ? %w[setpriv --bounding-set -all --inh-caps -all] : []).freeze

  def self.attach_checks = @attach_checks ||= {}

  # Defines a test for each Ruby. With `turn` they take turns at the ways, and otherwise each has both.
  def self.test_ways(variants, behaviour, turn: nil, &body)
    variants.each_with_index do |ruby, index|
      (IS_THOROUGH || !turn ? WAYS : [WAYS[(index + turn) % 2]]).each do |way|
        define_method("test_#{behaviour}_by_#{way}_on_#{ruby}") do
          use(way)
          instance_exec(ruby, &body)
        end
      end
    end
  end

  def doctor(*prefix)
    execute!(*prefix, CHIRI, "doctor", "--json", env: { "PATH" => "/usr/bin" })
      .json["checks"].find { _1["name"] == "attach" }
  end

  def use(way)
    @user = way == :stops ? ORDINARY : []
    text = OutsideScenario.attach_checks[way] ||= doctor(*@user)["text"]
    skip "attaching here: #{text}" unless text.start_with?("by #{way == :bpf ? "BPF" : "stops"}")
  end

  def gated(ruby, *arguments)
    [*ruby.command, "--disable-gems", "-I#{ROOT}/tests/gauntlet", "-r#{ROOT}/tests/programs/ruby_gate", *arguments]
  end

  def gated_source(ruby, source) = gated(ruby, "-rgauntlet", write("app.rb", source))

  # Yields the command's pipe, once it has printed its first line.
  def running(*command)
    process = IO.popen([*@user, *command.map(&:to_s)], "r+", chdir: folder, pgroup: true)
    Timeout.timeout(LONGEST_SECONDS) do
      assert_equal "ready\n", process.gets
      yield process
    end
  ensure
    end_process(process) if process
  end

  # Yields chiri's id once it is sampling, and then waits for it. Gives what it has said, on one line.
  def attached(pid, *flags, prefix: [])
    log = path("chiri-#{@recorders = @recorders.to_i + 1}.log")
    recorder = Process.spawn(*@user, *prefix, CHIRI, "record", "-p", pid.to_s, *flags,
                             chdir: folder, err: log, pgroup: true)
    waiter = Process.detach(recorder)
    await("chiri to attach") { !waiter.alive? || sampling?(recorder) }
    assert_predicate waiter, :alive?, File.read(log)
    yield recorder
    assert waiter.join(LONGEST_SECONDS), "chiri did not end"
    File.read(log).split.join(" ")
  ensure
    Process.kill("KILL", recorder) if waiter&.alive?
  end

  # Records the whole of a gated command, which must print "ok".
  def record_gated(*command, flags: %w[-F 1000], prefix: [], traced: @user.any? || !Process.uid.zero?)
    running(*command) { record_running(_1, _1.pid, flags:, prefix:, traced:) }
  end

  # The process outlives chiri, which may be slow to read its names on a busy machine.
  def record_running(process, pid, flags:, traced:, prefix: [])
    attached(pid, *flags, prefix:) do |recorder|
      await_tracer(pid) if traced
      process.puts "stay"
      assert_equal "ok\n", process.gets
      Process.kill("INT", recorder)
    end
  end

  def status_of(pid, key) = File.read("/proc/#{pid}/status")[/^#{key}:\s*(\S+)/, 1]
  def await_tracer(pid) = await("the tracer") { Integer(status_of(pid, "TracerPid")).nonzero? }

  # One sample is allowed besides, since in a short run it is more than that share.
  def assert_whole(stacks, unreadable: 0.005)
    { "[truncated]" => 0.005, "[unreadable Ruby frame]" => unreadable }.each do |frame, share|
      sampled { assert_operator value_under(stacks, frame), :<=, (share * value_under(stacks)) + MS, frame }
    end
  end

  private

  # It is in its loop, and any tracer has dealt with what it was asked.
  def sampling?(recorder)
    File.read("/proc/#{recorder}/maps").include?("perf_event") && waiting?(recorder) &&
      File.read("/proc/#{recorder}/task/#{recorder}/children").split.all? { waiting?(_1) }
  rescue SystemCallError
    false
  end

  def waiting?(pid) = WAITING_CALLS.include?(File.read("/proc/#{pid}/syscall").to_i)

  def end_process(process)
    return if process.closed?

    Process.kill("KILL", -process.pid)
    process.close
  rescue Errno::ESRCH
    process.close
  end
end
