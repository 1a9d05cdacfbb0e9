# What is harmless without a profiler is harmless with it.
require_relative "support/perf_events"
require_relative "support/scenario"

class GuestTest < Scenario
  include PerfEvents

  EXACT_THREAD_CLOCK = "0xfffffffe".freeze

  def habits = program("programs/host_habits.c")

  def habit(name, *arguments, **options)
    record(habits, name, *arguments, rlimit_core: 0, env: OWN_WATCHER, **options).tap { assert_equal "ok\n", _1.out }
  end

  def test_a_filter_that_spares_the_agent_costs_nothing
    refute_match(/seccomp/, habit("forbids_reboot").err)
    assert_ms 300, stacks, "work"
  end

  def test_a_filter_that_kills_for_perf_events_leaves_timers
    %w[cpu wall].each do |mode|
      assert_match(/hint.*seccomp/, habit("forbids_perf", flags: ["-m", mode]).err)
      assert_ms 300, stacks("--metric", "cpu"), "work"
    end
  end

  def test_the_agent_leaves_before_a_filter_would_kill_for_it
    %w[forbids_timers forbids_all].product(%w[cpu wall,heap]) do |name, modes|
      assert_match(/warning.*seccomp/, habit(name, flags: ["-m", modes]).err)
      assert_ms 100, stacks("--metric", "cpu"), "work"
    end
  end

  def test_time_with_the_signal_blocked_is_not_called_kernel_time
    %w[auto timer].each do |source|
      assert_match(/warning.*signal\s+blocked/m, habit("blocks_unseen", flags: ["--source", source]).err)
      assert_ms 200, stacks, "[signal blocked]"
    end
  end

  # No upper bound: on a busy machine the timer runs up to half as fast again, with no profiler at all.
  def test_the_programs_own_cpu_timer_keeps_going_on_a_shared_processor
    sampled { assert_operator Float(record(habits, "shares_a_processor").out.lines.first), :>, 0.7 }
  end

  # Each reading may end the thread's turn before a tick, which is what starves that timer.
  def test_the_threads_clock_is_not_read_at_each_sample
    need_perf_events
    skip "tracing is forbidden here" unless execute("strace", "true").success?
    execute!(*%w[strace -f -X raw -o trace -e trace=clock_gettime -e signal=none],
             CHIRI, "record", "-F", "5000", "--", habits, "shares_a_processor")
    readings = File.read(path("trace")).scan("clock_gettime(#{EXACT_THREAD_CLOCK},").size
    assert_includes 1..(chiri!("info", "--json").json.dig("quality", "samples") / 2), readings
  end

  def test_a_library_is_unloaded_while_its_stack_is_read
    habit("unloads_after_waiting", program("programs/call_back.c", "-shared", "-fPIC"), flags: %w[-m wall -F 10000])
  end

  def test_a_jump_out_of_a_handler_leaves_calls_counted
    assert_equal "ok\n", record(program("programs/timeouts.c", "-finstrument-functions"), flags: %w[-m calls]).out
    assert_equal 1000, rows("--metric", "calls").dig("afterwards", "self")
  end

  def test_the_agent_calls_no_function_that_stands_in_front_of_libc
    intruder = program("programs/intruder.c", "-shared", "-fPIC")
    %w[cpu wall].each do |mode|
      record("sh", "-c", "LD_PRELOAD=$LD_PRELOAD:#{intruder} exec #{habits} only_work", flags: ["-m", mode])
      assert_ms 100, stacks("--metric", "cpu"), "work"
    end
  end

  def test_slow_walks_leave_the_program_its_time
    assert_equal "ok\n", record(program("programs/slow_to_walk.c"), flags: %w[-d 60]).out
    sampled { assert_operator share_under(stacks, "count_high"), :>, 0.5 }
  end

  def test_the_exit_system_call_ends_a_watched_process
    assert_equal 7, chiri("record", "-m", "wall", "-d", 60, "--", habits, "exits_without_libc", env: OWN_WATCHER).status
    assert_ms 200, stacks("--metric", "cpu"), "work"
  end

  def test_threads_are_adopted_inside_malloc
    assert_equal "ok\n", execute!(habits, "loads_agent_late", File.join(BUILD, "libchiri.so")).out
    sampled { assert_operator share_under(stacks, "allocate"), :>, 0.5 }
  end

  def test_no_child_inherits_a_perf_event
    habit("forks_beside_new_threads")
  end
end
