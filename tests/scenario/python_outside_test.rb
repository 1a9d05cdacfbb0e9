# Python programs that are seen from outside.
require_relative "support/perf_events"
require_relative "support/python_scenario"

class PythonOutsideTest < PythonScenario
  include PerfEvents

  def setup = need_perf_events

  # Yields the id of the process, which has printed its first line.
  def running(python, *arguments)
    IO.popen(ENVIRONMENT, [python.path, *arguments], chdir: folder) do |process|
      process.gets
      yield process.pid
    ensure
      Process.kill("KILL", process.pid)
    end
  end

  def record_from_outside(python, *arguments)
    record_python(python, *arguments, flags: %w[--source kernel -F 2000])
  end

  test_on(Pythons.all, "an_attached_process_has_its_shares") do |python|
    running(python, workload("shares"), "0") { chiri!("record", "-p", _1, "-d", "0.5", "-F", "4000") }
    assert_known_shares
  end

  test_on(Pythons.all, "each_kind_of_frame_is_in_its_place") do |python|
    record_from_outside(python, workload("kinds"), library)
    assert_kinds_of_frames
  end

  test_on(Pythons.ends, "code_that_is_freed_before_chiri_looks_has_its_name") do |python|
    record_from_outside(python, workload("reuse"), 60)
    assert_names_of_freed_code 60
  end
end
