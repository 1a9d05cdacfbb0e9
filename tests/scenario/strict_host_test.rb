# Programs that watch their descriptors, forbid what the agent uses, or unmap what it reads.
require_relative "support/perf_events"
require_relative "support/scenario"

class StrictHostTest < Scenario
  include PerfEvents

  def host(*flags) = program("programs/strict_host.c", *flags)
  def library = program("programs/unloaded_library.c", "-shared", "-fPIC")

  def run_case(name, *arguments, modes: "cpu", flags: [])
    built = modes == "calls" ? host("-finstrument-functions") : host
    record(built, name, *arguments, flags: ["-m", modes, *flags], rlimit_core: 0, env: OWN_WATCHER)
      .tap { assert_match(/^ok$/, _1.out) }
  end

  def need_x86 = X86_64 || skip("for x86-64")

  def test_new_threads_take_no_descriptor
    %w[cpu wall].each { run_case("starts_threads", modes: _1) }
  end

  def test_regions_take_no_descriptor
    assert_equal "ok\n", execute!(host, "records_regions", File.join(BUILD, "libchiri.so")).out
  end

  def test_a_full_descriptor_table_loses_nothing
    need_perf_events
    refute_match(/timers|missing/, run_case("fills_its_table").err)
    assert_ms 200, stacks, "work"
  end

  def test_helpers_are_no_children
    run_case("has_no_children")
  end

  def test_helpers_leave_the_program_all_the_threads_of_its_limit
    skip "needs root" unless Process.uid.zero?
    run_case("starts_all_threads_allowed")
  end

  def test_the_programs_file_locks_stay
    need_x86
    run_case("locks_its_executable")
  end

  def test_a_filter_that_kills_helpers_leaves_timers_even_after_exec
    assert_match(/hint.*seccomp/, run_case("forbids_close_range").err)
    assert_ms 200, stacks, "work"
  end

  def test_time_stamps_may_be_forbidden_in_every_mode
    need_x86
    %w[cpu wall heap].each do |modes|
      run_case("forbids_time_stamps", modes:)
      assert_operator value_under(stacks, "count"), :>, 0, modes
    end
    run_case("forbids_time_stamps", modes: "calls")
    assert_equal 3, rows("--metric", "calls").dig("count", "self")
    sampled { assert_operator share_under(stacks, "count"), :>, 0.4 }
  end

  def test_time_stamps_may_be_forbidden_by_an_inline_system_call
    need_x86
    run_case("forbids_time_stamps_unseen")
    assert_operator value_under(stacks, "count"), :>, 0
  end

  def test_unaligned_accesses_may_be_forbidden
    run_case("checks_alignment")
  end

  def test_time_under_syscall_user_dispatch_is_counted_as_blocked
    need_x86
    run = run_case("dispatches_system_calls")
    assert_match(/warning.*signal\s+blocked/m, run.err)
    assert_ms Integer(run.out.lines.first), stacks, "[signal blocked]"
    assert_ms 100, stacks, "work"
    %w[wall,heap calls].each { run_case("dispatches_system_calls", modes: _1) }
  end

  def test_dispatch_that_spares_libc_costs_nothing
    need_x86
    %w[cpu wall heap calls].each do |modes|
      run_case("dispatches_all_but_libc", modes:)
      assert_operator value_under(stacks, "count"), :>, 0, modes
    end
  end

  def test_memory_may_be_unmapped_where_the_kernel_may_not_copy_it
    need_x86
    run_case("unmaps_without_kernel_copies", flags: %w[-F 10000])
  end

  def test_a_library_may_be_unloaded_beneath_a_thread_that_walks_its_own_stack
    run_case("unloads_beneath_a_running_thread", library, modes: "cpu,heap", flags: %w[--exact -F 10000])
  end

  def test_stacks_stay_whole_while_a_library_is_being_unloaded
    %w[cpu wall].each do |modes|
      run_case("works_while_unloading", library, modes:)
      assert_ms 100, stacks("--metric", "cpu"), "work_in_library", "call_back", "work"
    end
    sampled { assert_operator value_under(stacks, "main", "unload", "while_unloading"), :>, 50 * MS }
  end
end
