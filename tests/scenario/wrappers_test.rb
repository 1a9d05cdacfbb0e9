# The agent's wrappers do what libc's own functions do, and nothing more.
require_relative "support/scenario"

class WrappersTest < Scenario
  def calls = program("programs/wrapped_calls.c", "-U_FORTIFY_SOURCE")

  def assert_unchanged(*arguments)
    assert_equal "ok\n", execute!(calls, *arguments).out
    %w[cpu heap].each { assert_equal "ok\n", record(calls, *arguments, flags: ["-m", _1], rlimit_core: 0).out }
  end

  def test_a_finished_request_has_the_programs_own_function = assert_unchanged("keeps_control_blocks")

  def test_no_wrapper_waits_for_the_loader
    assert_unchanged("waits_inside_the_loader", program("programs/unloaded_library.c", "-shared", "-fPIC"))
  end

  def test_no_wrapper_clears_the_loaders_error = assert_unchanged("keeps_the_loaders_error")

  def test_wrappers_call_the_newest_version_of_a_function
    skip "only x86-64 has the old ones" unless X86_64
    loader = program("programs/old_dlsym.c", "-shared", "-fPIC", "-foptimize-sibling-calls")
    %w[runs_timers keeps_control_blocks].each do |name|
      assert_equal "ok\n", record("sh", "-c", "LD_PRELOAD=$LD_PRELOAD:#{loader} exec #{calls} #{name}").out
    end
  end

  def test_a_file_is_closed_when_close_returns = assert_unchanged("closes_beside_new_threads")

  def test_the_watcher_keeps_no_file_open
    assert_equal "ok\n", record(calls, "closes_after_a_change_of_user", flags: %w[-m wall], env: OWN_WATCHER).out
  end

  def test_the_frame_of_a_handler_that_has_returned_is_left_alone = assert_unchanged("makes_a_coroutine")

  def test_samples_leave_the_programs_signal_stack_after_a_jump = assert_unchanged("reuses_its_signal_stack")
end
