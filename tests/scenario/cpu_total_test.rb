# All of a process's CPU time is in the profile, once, and under the right name.
require_relative "support/perf_events"
require_relative "support/scenario"

class CpuTotalTest < Scenario
  include PerfEvents

  CALLBACKS = %w[on_timer on_read on_list on_address on_c11_thread].freeze
  LIMIT = "/proc/sys/kernel/perf_event_max_sample_rate".freeze

  def libc_threads(*flags) = program("programs/libc_threads.c", *flags)

  def used_ms = chiri!("info", "--json").json["facts"].values_at("user_ns", "system_ns").sum.fdiv(MS)

  def test_libcs_notification_threads_are_sampled
    assert_equal "ok\n", record(libc_threads, flags: %w[-m cpu,wall]).out
    cpu, wall = %w[cpu wall].map { stacks("--metric", _1) }
    CALLBACKS.each do |callback|
      assert_ms 100, cpu, callback
      assert_operator value_under(wall, callback), :>, 50 * MS, callback
    end
  end

  def test_their_allocations_and_calls_are_counted
    record(libc_threads, flags: %w[-m heap --exact])
    all = stacks
    assert_equal([1 << 20] * 5, CALLBACKS.map { value_under(all, _1) })
    record(libc_threads("-finstrument-functions"), flags: %w[-m calls])
    assert_equal([1] * 5, rows("--metric", "calls").values_at(*CALLBACKS).map { _1["self"] })
  end

  def test_threads_that_the_agent_cannot_enter_are_in_the_total
    %w[cpu wall].each do |mode|
      assert_match(/hint.*\[unsampled\]/, record(libc_threads, "clones", flags: ["-m", mode]).err)
      assert_ms 100, stacks, "[unsampled]"
    end
    record(libc_threads, "reads")
    assert_ms 200, stacks
  end

  def test_ticks_that_a_low_rate_skips_lose_no_time_in_the_kernel
    need_perf_events
    record(gauntlet("kernel_time"), flags: %w[-F 99])
    assert_ms used_ms, stacks, within: 0.1
    sampled { assert_operator share_under(stacks, "[kernel]"), :>, 0.3 }
    sampled { assert_operator share_under(stacks, "[signal blocked]"), :<, 0.1 }
  end

  def test_the_wall_watcher_is_no_unsampled_thread
    record("sleep", "0.3", flags: %w[-m wall -F 10000], env: OWN_WATCHER)
    assert_equal 0, value_under(stacks, "[unsampled]")
  end

  def test_the_agents_start_in_a_fork_is_not_the_programs_startup
    record(program("programs/only_forks.c"))
    all = stacks
    assert_operator share_under(all, "[startup]"), :<, 0.1
    assert_operator value_under(all, "[profiler]"), :>, 0
  end

  def test_an_emulated_program_is_counted_once
    emulator = "qemu-#{RUBY_PLATFORM[/\w+/]}"
    skip "no #{emulator}" unless execute(emulator, "--version").success?
    record(emulator, program("programs/strict_host.c"), "works_in_a_thread")
    assert_ms used_ms, stacks
  end

  # A file stands in for the sysctl, in a mount namespace of the program's own.
  def test_the_rate_stays_within_the_kernels_limit
    need_perf_events
    command = ["unshare", "-rm", "sh", "-c", "mount --bind #{write("limit", "1000\n")} #{LIMIT} && exec \"$@\"", "sh"]
    skip "no mount namespaces here" unless execute(*command, "true").success?
    run = record(*command, program("programs/strict_host.c"), "works_in_a_thread", flags: %w[-F 10000])
    assert_match(/hint.*perf_event_max_sample_rate/, run.err)
    assert_ms 100, stacks, "work"
    assert_operator value_under(stacks("--metric", "samples"), "work"), :<=, 100
  end
end
