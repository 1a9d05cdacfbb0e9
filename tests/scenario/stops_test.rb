# Sampling by stops leaves the program as it was, whatever becomes of chiri.
require "io/wait"
require_relative "support/outside_scenario"
require_relative "support/users"

class StopsTest < OutsideScenario
  include Users

  SYSTEM = Rubies.interpreters.first
  BURN = "def work = burn_ms(150)\nwork\nputs 'ok'".freeze

  # Kernel#syscall does not try again after EINTR.
  EPOLL = <<~RUBY.freeze
    EPOLL = syscall(291, 0)
    EVENT = [1, 0].pack("LQ")
    ADDRESS = [EVENT].pack("P").unpack1("Q")
    syscall(233, EPOLL, 1, 0, ADDRESS)
    def wait(milliseconds) = syscall(232, EPOLL, ADDRESS, 1, milliseconds)
  RUBY

  MASKS = <<~RUBY.freeze
    def address(bytes) = [(@kept = [*@kept, bytes]).last].pack("P").unpack1("Q")
    URGENT = address([1 << (Signal.list["URG"] - 1)].pack("Q"))
    def block = syscall(#{X86_64 ? 14 : 135}, 0, URGENT, 0, 8)
    def unblock = syscall(#{X86_64 ? 14 : 135}, 1, URGENT, 0, 8)
    def poll(ms)
      syscall(#{X86_64 ? 271 : 73}, 0, 0, address([0, ms * 1_000_000].pack("q2")), address("\\0" * 8), 8)
    end
    def take(ms)
      syscall(#{X86_64 ? 128 : 137}, URGENT, 0, address([0, ms * 1_000_000].pack("q2")), 8)
    rescue Errno::EAGAIN
      nil
    end
    def gate = require("#{ROOT}/tests/programs/ruby_gate")
    def blocked = burn_ms(200) || true
    def free = burn_ms(400)
  RUBY

  def setup = use(:stops)

  # Yields the program's pipe, chiri's id and the tracer's.
  def traced(source, *flags)
    running(*gated_source(SYSTEM, source)) do |process|
      attached(process.pid, *flags) { yield process, _1, await_tracer(process.pid) }
    end
  end

  def gated_late(source) = gated_source(SYSTEM, source).grep_v(/ruby_gate/)
  def await_epoll(pid) = await("epoll_wait") { File.read("/proc/#{pid}/syscall").start_with?("232 ") }
  def await_delivery(pid) = await("the signal") { status_of(pid, "ShdPnd").to_i(16).zero? }

  def test_the_usual_rate_is_about_a_hundred
    record_gated(*gated_source(SYSTEM, "burn_ms(400)\nputs 'ok'"), flags: [])
    assert_ms 400, stacks, "Object#burn_ms", within: 0.3
    sampled { assert_in_delta 40, value_under(stacks("--metric", "samples")), 12 }
  end

  def test_threads_shorter_than_a_period_have_their_share
    source = "def brief = burn_ms(2)\n300.times { Thread.new { brief }.join }\nputs 'ok'"
    record_gated(*gated_source(Rubies.interpreters.last, source), flags: []) # older ones reuse threads
    assert_ms 600, stacks, "Object#brief", within: 0.4
  end

  def test_no_wait_ends_in_eintr
    skip "the numbers of the calls are x86-64's" unless X86_64
    source = "#{EPOLL}200.times { burn_ms(0.7); wait(1) }\nputs 'waiting'\nputs wait(-1)"
    running(*gated_source(SYSTEM, source)) do |process|
      attached(process.pid, "-F", "1000") do |recorder|
        await_tracer(process.pid)
        process.puts
        assert_equal "waiting\n", process.gets
        # Neither would wake a process that is not traced.
        %w[WINCH CONT].each do |signal|
          await_epoll(process.pid)
          Process.kill(signal, process.pid)
          await_delivery(process.pid)
        end
        await_epoll(process.pid)
        Process.kill("INT", recorder)
      end
      assert_equal "0", status_of(process.pid, "TracerPid")
      process.puts
      assert_equal "1\n", process.read
    end
  end

  def test_a_stream_of_ignored_signals_does_not_put_off_a_timeout
    skip "the numbers of the calls are x86-64's" unless X86_64
    traced("#{EPOLL}puts wait(200)") do |process|
      process.puts
      await("the timeout") { Process.kill("WINCH", process.pid) && process.wait_readable(0) }
      assert_equal "0\n", process.read
    end
  end

  # The pause is a lower bound: it takes the second wait past the first one's timeout.
  def test_a_handled_signal_ends_each_wait_in_eintr
    skip "the numbers of the calls are x86-64's" unless X86_64
    source = <<~RUBY
      #{EPOLL}trap("USR1") {}
      def outcome(milliseconds) = (wait(milliseconds) rescue $!.class)
      $stdout.sync = true
      outcome(300)
      puts "second"
      puts outcome(600_000)
    RUBY
    traced(source) do |process|
      process.puts
      await("the first wait") { process.wait_readable(0) || File.read("/proc/#{process.pid}/syscall").to_i == 232 }
      Process.kill("USR1", process.pid)
      assert_equal "second\n", process.gets
      sleep 0.3
      await_epoll(process.pid)
      Process.kill("USR1", process.pid)
      assert_equal "Errno::EINTR\n", process.read
    end
  end

  def test_the_programs_own_signals_arrive_and_no_others
    source = <<~RUBY
      seen = []
      %w[URG USR1].each { |name| trap(name) { seen << name } }
      burn_ms(60)
      %w[URG USR1].each { |name| Process.kill(name, Process.pid); sleep 0.01 until seen.last == name }
      burn_ms(60)
      puts seen == %w[URG USR1] ? "ok" : seen.inspect
    RUBY
    record_gated(*gated_source(SYSTEM, source))
  end

  def test_a_thread_that_waits_for_the_signal_gets_none_and_is_sampled
    source = "#{MASKS}block\ngate\nputs Array.new(2) { blocked && take(60) }.none? ? 'ok' : 'signalled'"
    record_gated(*gated_late(source))
    assert_ms 400, stacks, within: 0.3
  end

  def test_a_thread_that_opens_the_signal_only_in_its_waits_has_its_time_where_it_ran
    record_gated(*gated_late("#{MASKS}gate\nblock\n20.times { burn_ms(25); poll(30) }\nputs 'ok'"))
    assert_operator share_under(stacks, "Object#poll"), :<, 0.1
    sampled { assert_operator share_under(stacks, "[unsampled]"), :<, 0.25 }
  end

  def test_stops_follow_a_change_of_the_mask
    source = <<~RUBY
      #{MASKS}gate
      block
      3.times { blocked && sleep(0.1) }
      take(0)
      seen = blocked && take(0)
      unblock
      sleep 0.3
      free
      puts seen ? "signalled" : "ok"
    RUBY
    record_gated(*gated_late(source))
    assert_ms 400, stacks, "Object#free", within: 0.4
  end

  def test_job_control_and_the_exit_status_are_undisturbed
    traced("Process.kill('STOP', Process.pid)\nputs 'continued'\nburn_ms(30)\nexit 7") do |process|
      process.puts
      assert_equal Signal.list["STOP"], Process.wait2(process.pid, Process::WUNTRACED).last.stopsig
      assert_nil process.wait_readable(0.1)
      Process.kill("CONT", process.pid)
      assert_equal "continued\n", process.read
      process.close
      assert_equal 7, Process.last_status.exitstatus
    end
  end

  def test_a_stopped_program_stays_stopped_when_chiri_comes_and_goes
    running(*gated_source(SYSTEM, BURN)) do |process|
      Process.kill("STOP", process.pid)
      Process.wait(process.pid, Process::WUNTRACED)
      process.puts
      attached(process.pid) { await_tracer(process.pid) && Process.kill("INT", _1) }
      await("the stop") { status_of(process.pid, "State") == "T" }
      assert_nil process.wait_readable(0)
      Process.kill("CONT", process.pid)
      assert_equal "ok\n", process.read
    end
  end

  def test_children_keep_their_statuses_and_other_programs_are_not_traced
    source = <<~RUBY
      check(Process.wait2(fork { burn_ms(20); exit! 3 }).last.exitstatus == 3, "exit")
      check(Process.wait2(fork { Process.kill("KILL", $$); sleep }, 0).last.signaled?, "signal")
      untraced = ["grep", "-q", "TracerPid:.0$", "/proc/self/status"]
      check(system(*untraced), "spawn")
      check(Process.wait2(fork { Thread.new { exec(*untraced) }.join }).last.success?, "exec")
      puts "ok"
    RUBY
    record_gated(*gated_source(SYSTEM, source))
  end

  def test_a_setuid_program_keeps_its_privileges
    skip "only root can make one" unless Process.uid.zero?
    *@user, command = chiri_as_user
    FileUtils.cp("/usr/bin/id", path("id"))
    File.chmod(0o4755, path("id"))
    skip "the folder ignores setuid" unless execute!(*@user, "./id", "-u").out == "0\n"
    running(SYSTEM.path, "--disable-gems", "-e", "puts 'ready'; $stdout.flush; gets; exec './id', '-u'") do |process|
      recorder = Process.spawn(*@user, command, "record", "-q", "-p", process.pid.to_s, chdir: folder, err: File::NULL)
      await_tracer(process.pid)
      process.puts
      assert_equal "0\n", process.read
      Process.wait(recorder)
    end
  end

  def test_a_stopped_chiri_and_tracer_hold_up_nothing
    traced(BURN) do |process, recorder, tracer|
      [recorder, tracer].each { Process.kill("STOP", _1) }
      process.puts
      assert_equal "ok\n", process.read
      Process.kill("CONT", recorder)
    end
  end

  def test_a_killed_chiri_lets_go
    source = "puts 'busy'\nburn_ms(1) until IO.select([$stdin], nil, nil, 0)\nputs 'ok'"
    traced(source, "-F", "1000") do |process, recorder|
      process.puts
      process.gets
      Process.kill("KILL", recorder)
      await("the tracer to end") { status_of(process.pid, "TracerPid") == "0" }
      process.puts
      assert_equal "ok\n", process.read
    end
  end

  def test_a_killed_tracer_costs_only_rubys_frames
    said = traced(BURN) do |process, _, tracer|
      Process.kill("KILL", tracer)
      await("chiri to reap it") { !File.exist?("/proc/#{tracer}") }
      process.puts
      assert_equal "ok\n", process.read
    end
    assert_match(/only native frames.*tracer was killed/, said)
    assert_ms 150, stacks, "ruby_run_node", within: 0.4
  end

  def test_another_tracer_is_named
    traced(BURN, "-o", "first.chiri") do |process, _, tracer|
      said = attached(process.pid) do
        process.puts
        assert_equal "ok\n", process.read
      end
      assert_match(/only native frames.*being traced by process #{tracer} \(chiri-tracer\)/, said)
    end
  end

  %w[ptrace process_vm_readv].each do |call|
    define_method("test_a_filter_that_forbids_#{call}_leaves_native_frames") do
      filter = program("programs/forbid_perf.c", "-DFORBIDDEN=SYS_#{call}")
      said = record_gated(*gated_source(SYSTEM, BURN), prefix: [filter], traced: false)
      assert_match(/only native frames.*seccomp.*SYS_PTRACE/, said)
      assert_ms 150, stacks, "ruby_run_node", within: 0.4
      check = doctor(*@user, filter)
      assert_equal "limited", check["status"]
      assert_match(/\Anative frames only.*seccomp.*SYS_PTRACE/, check["text"])
    end
  end

  def test_a_launched_ruby_is_stopped_too
    run = execute(*@user, CHIRI, "record", "--source", "kernel", "--", *gated_source(SYSTEM, "burn_ms(300)\nexit 7"))
    assert_equal 7, run.status
    sampled { assert_operator value_under(stacks, "ruby_run_node", "Object#burn_ms"), :>, 0 }
  end
end
