# Python programs that are seen from outside.
require_relative "support/perf_events"
require_relative "support/python_scenario"

class PythonOutsideTest < PythonScenario
  include PerfEvents

  def self.attach_checks = @attach_checks ||= {}

  # Skips unless `chiri doctor` says that attaching works in such a way.
  def need_way(way, *prefix)
    text = self.class.attach_checks[prefix] ||=
      execute!(*prefix, CHIRI, "doctor", "--json", env: { "PATH" => "/usr/bin" })
      .json["checks"].find { _1["name"] == "attach" }["text"]
    skip "attaching here: #{text}" unless text.match?(/\Aby (#{way})/)
  end

  # Yields the process, which has printed its first line.
  def running(python, *arguments)
    IO.popen(ENVIRONMENT, [python.path, *arguments], "r+", chdir: folder) do |process|
      process.gets
      yield process
    ensure
      Process.kill("KILL", process.pid)
    end
  end

  # The program begins its work once chiri is there, and chiri ends with it.
  def attach_to_shares(python, *prefix)
    need_way("BPF|stops", *prefix)
    running(python, workload("shares"), "wait") do |process|
      command = [*prefix, CHIRI, "record", "-q", "-F", "1000", "-p", process.pid.to_s]
      recorder = Process.detach(spawn(*command, chdir: folder))
      sleep 0.01 while recorder.alive? && !sampling?(recorder.pid)
      process.puts
      assert_predicate recorder.value, :success?
    end
  end

  def sampling?(pid)
    Dir["/proc/#{pid}/fd/*"].any? { File.readlink(_1).include?("perf_event") }
  rescue SystemCallError
    false
  end

  def record_from_outside(python, *arguments)
    need_way("BPF")
    record_python(python, *arguments, flags: %w[--source kernel -F 2000])
  end

  test_on(Pythons.all, "an_attached_process_has_its_shares") do |python|
    attach_to_shares(python)
    assert_known_shares
  end

  test_on(Pythons.ends, "each_kind_of_frame_is_in_its_place") do |python|
    record_from_outside(python, workload("kinds"), library)
    assert_kinds_of_frames
  end

  test_on(Pythons.ends.drop(1), "a_stack_too_deep_to_follow_is_marked") do |python|
    record_from_outside(python, workload("abyss"))
    assert_cut_stacks
  end

  test_on(Pythons.ends, "code_that_is_freed_before_chiri_looks_has_its_name") do |python|
    record_from_outside(python, workload("reuse"), 60)
    assert_names_of_freed_code 60
  end

  test_on(Pythons.all.first(1), "a_thread_that_is_stopped_at_its_sample_has_its_frames") do |python|
    attach_to_shares(python, *without_bpf)
    assert_known_shares
  end

  test_on(Pythons.all.first(1), "stacks_names_the_holder_of_the_gil") do |python|
    need_way("BPF|stops")
    running(python, workload("gil"), "for ever") do |process|
      threads = 20.times.lazy.map { chiri!("stacks", "--json", "-p", process.pid).json["threads"] }
                  .find { |all| all.any? { _1["state"] == "gil" } }
      waiter, holder = threads.sort_by { _1["tid"] == process.pid ? 0 : 1 }
      assert_equal holder["tid"], waiter.dig("holder", "tid")
      assert_includes waiter["frames"].map { _1.values_at("name", "file") }, ["serve", workload("gil")]
      assert_includes holder["frames"].map { _1["name"] }, "crunch"
    end
  end

  def test_a_later_window_has_its_names
    flags = %w[-m cpu,heap --every 1 -o windows]
    window = record_python(Pythons.all.first, workload("until_windows"), "windows", flags:).out.chomp
    assert_order sample_stacks(window), "<module>", "work"
    assert_operator value_under(stacks("--metric", "live_bytes", window), "<module>", "keep"), :>=, 5_000_000
  end
end
