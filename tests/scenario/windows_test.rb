# record --every. programs/windows.c has the answers.
require_relative "support/scenario"
require_relative "support/background"
require_relative "support/perf_events"
require_relative "support/waiting"

class WindowsTest < Scenario
  include Background
  include PerfEvents
  include Waiting

  def paced(name) = [program("programs/windows.c"), "profiles", name]
  def windows = Dir[path("profiles/*.chiri")]
  def facts_of(window) = chiri!("info", "--json", window).json["facts"]
  def values(*flags) = windows.map { stacks(*flags, _1) }
  def total_ns = values("--metric", "cpu").sum { value_under(_1) }
  def await_windows(count) = windows.size.then { |first| await("windows") { windows.size >= first + count } }

  def assert_no_gap
    facts = windows.map { facts_of(_1) }
    assert_equal (1..facts.size).to_a, facts.map { _1["window"] }
    facts.each_cons(2) do |one, following|
      assert_equal one["started_unix_ns"] + one["wall_ns"], following["started_unix_ns"]
    end
  end

  def assert_adds_up(used_ns) = sampled { assert_in_delta used_ns, total_ns, used_ns * 0.02 }

  def assert_phases(*flags)
    run = record(*paced("phases"), flags: ["--every", "0.15", *flags])
    assert_match(/saved #{windows.size} windows in profiles/, run.err)
    assert_no_gap
    assert_adds_up Integer(run.out)
    first, last = %w[first_phase last_phase].map do |name|
      values.each_with_index.select { |window, _| value_under(window, name).positive? }.map(&:last)
    end
    assert_operator first.max, :<=, last.min
    assert_operator [first.size, last.size].min, :>=, 2
  end

  # At 99 Hz, chance alone gives so many short workers an error of 2%.
  def test_windows_follow_each_other_and_add_up
    assert_phases "-F", "1000"
  end

  def test_kernel_time_that_no_tick_found_goes_to_no_stack_of_an_earlier_window
    need_perf_events
    record(*paced("linger"), flags: %w[--every 0.1 -F 4000])
    early = values.map { value_under(_1, "early_reads") }
    assert_predicate early.sum, :positive?
    assert_equal 0, early.last
  end

  def test_windows_have_a_low_rate
    record(*paced("wait"), flags: %w[--every 0.05])
    assert_equal 99, facts_of(windows.first)["asked_hz"]
  end

  def test_so_do_those_of_the_kernel_source
    need_perf_events
    assert_phases "--source", "kernel", "-F", "1000"
  end

  # Setting the event up takes longer than such a window.
  def test_all_windows_of_an_event_have_its_metric
    need_perf_events
    record("true", flags: %w[--every 0.01 -e page-faults])
    refute_match(/left\s+out/, chiri!("report", "profiles").err)
  end

  # Yields the ids of chiri and the program, and returns the CPU time that the program has used.
  def while_running(*flags, prefix: [])
    reader, writer = IO.pipe
    FileUtils.mkdir_p(path("tmp"))
    recorder = spawn({ "TMPDIR" => path("tmp") }, *prefix, CHIRI, "record", "--every", "0.1", *flags, "--",
                     *paced("run"), chdir: folder, out: writer, err: path("errors"), pgroup: true)
    writer.close
    yield recorder, Integer(reader.gets)
    write("end", "")
    reader.read.to_i.tap { Process.wait(recorder) }
  ensure
    end_group(recorder)
  end

  def test_a_running_process_is_cut_into_windows
    need_perf_events
    IO.popen([*paced("run"), { chdir: folder }]) do |output|
      recorder = spawn(CHIRI, "record", "-q", "--every", "0.1", "-p", output.gets.chomp, chdir: folder)
      await("samples in 3 windows") { values.count { value_under(_1, "work_until_told").positive? } >= 3 }
      Process.kill("INT", recorder)
      assert_predicate Process.wait2(recorder).last, :success?
    ensure
      write("end", "")
    end
    assert_no_gap
  end

  def test_waits_are_in_their_windows
    record(*paced("wait"), flags: %w[--every 0.1 -m wall])
    length_ms = windows.sum { facts_of(_1)["wall_ns"] } / MS
    assert_operator values.count { value_under(_1, "sleep_for_windows").positive? }, :>=, 3
    assert_operator values.sum { value_under(_1) } / MS, :<=, length_ms * 1.05
  end

  def test_live_bytes_are_levels_and_a_diff_finds_the_leak
    record(*paced("leak"), flags: %w[--every 0.1 -m heap --exact])
    allocated, peak, live = %w[alloc_bytes peak_bytes live_bytes].map { values("--metric", _1) }
    assert_equal(500_000, allocated.sum { value_under(_1, "leak") })
    assert_equal [50_000] * 5, live.last(5).map { value_under(_1, "fill_cache") }
    leaked = live.map { value_under(_1, "leak") }
    assert_equal [leaked.sort, 500_000], [leaked, leaked.last]
    assert_equal [7777, 0], live.map { value_under(_1, "hold_in_worker") }.then { [_1.max, _1[-3]] }
    assert_equal [5_000_000, 0], peak.map { value_under(_1, "spike") }.then { [_1.max, _1.last] }
    earlier = windows[leaked.rindex { _1 < 500_000 }]
    diff = chiri!("diff", "--json", "--metric", "live_bytes", earlier, windows.last).json
    assert_equal "leak", diff["rows"].first["name"]
  end

  def test_objects_are_counted_once_and_retained_in_each_window
    write("app.rb", <<~RUBY)
      Kept = Struct.new(:id)
      def windows = Dir["profiles/*"].size
      def make = Array.new(1000) { Kept.new(_1) }
      $kept = Array.new(4) { make.tap { (start = windows) && (sleep 0.02 until windows > start) } }
    RUBY
    record("ruby", "--disable-gems", "app.rb", flags: %w[--every 0.1 -m objects --exact])
    # The first may be from before Ruby had made anything.
    busy = windows.select { chiri!("report", "--json", "--metric", "retained_objects", _1).json["total"].positive? }
    made, kept = %w[objects retained_objects].map do |metric|
      busy.map { stacks("--metric", metric, "--label", "class=Kept", _1) }
    end
    assert_equal [4000, 4000], [made.sum { value_under(_1) }, value_under(kept.last)]
    assert_operator value_under(kept[-2]), :>=, 3000
  end

  def test_keep_removes_only_windows_and_the_oldest_first
    old = (1..3).map { write("profiles/2020010#{_1}T000000.000Z-1.chiri", "x" * 400_000) }
    others = %w[mine.chiri 20190101T000000.000Z-1.chiri.txt 20190101T000000.0Z-1.chiri].map do |name|
      write("profiles/#{name}", "x" * 2_000_000)
    end
    record("true", flags: %w[--every 10 --keep 1MB])
    assert_equal [false, true, true, true, true, true], [*old, *others].map { File.exist?(_1) }
  end

  def test_after_chiri_is_killed_the_open_window_is_recovered_and_nothing_twice
    used_ns = while_running do |recorder, _|
      await_windows(3)
      Process.kill("KILL", recorder)
    end
    await("the recording to be free") { chiri("report", "profiles").err.include?("was not finished") }
    assert_no_gap
    assert_adds_up used_ns
    assert_empty Dir[path("tmp/*")]
  end

  def chiri(*arguments, **options) = super(*arguments, env: { "TMPDIR" => path("tmp") }, **options)

  def test_after_the_program_is_killed_the_last_window_is_saved
    while_running do |_, pid|
      await_windows(2)
      Process.kill("KILL", pid)
    end
    assert_no_gap
    assert_equal 137, facts_of(windows.last)["exit_status"]
  end

  def test_a_window_that_cannot_be_saved_stays_open
    used_ns = while_running do |recorder, _|
      await_windows(2)
      # The message fits the limit on file size, and no window does.
      execute!("prlimit", "--pid", recorder, "--fsize=400:")
      await("the message") { File.read(path("errors")).include?("stays open") }
      execute!("prlimit", "--pid", recorder, "--fsize=unlimited:")
      await_windows(2)
    end
    assert_no_gap
    assert_adds_up used_ns
  end

  def test_an_emptied_temporary_folder_loses_nothing
    used_ns = while_running do
      await_windows(2)
      await("the folder to go") { FileUtils.rm_rf(Dir[path("tmp/*")]) && Dir.empty?(path("tmp")) }
      await_windows(3)
    end
    assert_no_gap
    assert_adds_up used_ns
    refute_match(/missing|damaged/, File.read(path("errors")))
  end

  def test_bad_options_are_refused
    write("file", "")
    { %w[--every 0] => /--every: takes a number from 0.01/, %w[--keep 1GB] => /give --every/,
      %w[--every 1 --keep lots] => /--keep takes a size/, %w[--every 1 --keep 0] => /--keep takes a size/,
      %w[--every 1 -m calls] => /modes that sample/,
      %w[--every 1 -o file] => /file is not a folder/ }.each do |flags, message|
      run = chiri("record", *flags, "--", "true")
      refute_predicate run, :success?
      assert_match message, run.err
    end
  end
end
