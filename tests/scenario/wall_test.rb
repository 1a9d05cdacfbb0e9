# -m wall, beside what the programs measure of themselves.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class WallTest < Scenario
  include PerfEvents
  include Users

  WALL = %w[-m wall].freeze
  WAITS = { "spend_sleeping" => "[sleep]", "spend_on_lock" => "[waiting for lock]",
            "spend_on_pipe" => "[waiting for I/O]" }.freeze

  def known_waits = program("programs/known_waits.c")

  def test_known_times_in_c
    assert_known_times execute!(*chiri_as_user, "record", *WALL, "--", copy_for_user(known_waits)).json
    assert_ms 300, stacks("--metric", "cpu"), "main", "spend_running", within: 0.1
    assert_empty %w[running sleep lock io] - rows("--by", "label:state").keys
  end

  def test_known_times_in_c_with_frame_pointers_and_on_timers
    unoptimised = program("programs/known_waits.c", "-O0", "-fno-omit-frame-pointer")
    # A slice lasts only four ticks, and the first and the last of them are blurred.
    assert_known_times record(unoptimised, flags: [*WALL, "--source", "timer"], env: OWN_WATCHER).json, within: 0.2
  end

  def test_a_preemption_on_the_way_into_a_wait_goes_to_the_wait_at_a_low_rate
    need_perf_events
    [{}, OWN_WATCHER].each do |env|
      measured = record(program("programs/hand_over.c"), flags: [*WALL, "-F", "99"], env:).json
      assert_ms measured["work"], stacks, "main", "work", within: 0.3
    end
  end

  def test_timers_ask_for_no_perf_event
    killer = program("programs/forbid_perf.c", "-DACTION=SECCOMP_RET_KILL_PROCESS")
    [{}, OWN_WATCHER].product([program("programs/hand_over.c"), %w[sleep 1]].map { Array(_1) }).each do |env, words|
      execute!(killer, CHIRI, "record", *WALL, "--source", "timer", "--", *words, env:)
      assert_operator value_under(stacks, "[sleep]"), :>, 0
    end
  end

  def test_a_library_that_is_loaded_through_a_link_is_one_module
    write "both.c", <<~C
      #include <time.h>
      #include <unistd.h>
      void both(void) { for (volatile long i = 0; i % 100000 || clock() < 50000;) i++; usleep(100000); }
    C
    write "main.c", "void both(void);\nint main(void) { both(); }\n"
    execute! "cc", "-shared", "-fPIC", "-o", "libboth.so.1.2", "both.c"
    File.symlink("libboth.so.1.2", path("libboth.so"))
    execute! "cc", "-o", "app", "main.c", "-L.", "-lboth", "-Wl,-rpath,#{folder}"
    record "./app", flags: WALL
    assert_equal ["libboth.so"], rows("--by", "module").keys.grep(/both/)
    assert_equal(1, chiri!("report", "--json", "--limit", "0").json["rows"].count { _1["name"] == "both" })
  end

  def test_idle_threads_are_all_seen
    elapsed = record(known_waits, 1000, flags: WALL).json.values.sum
    assert_ms 1000 * elapsed, stacks, "lie_idle", "[sleep]"
  end

  def test_the_watchers_own_time_is_not_taken_for_missing_samples
    refute_match(/in no sample/, record("sleep", "1", flags: %w[-m cpu,wall -F 10000], env: OWN_WATCHER).err)
  end

  def test_a_killed_sleeper_keeps_its_time
    chiri("record", *WALL, "--", "sh", "-c", "sleep 0.5; kill -9 $$")
    sampled { assert_operator value_under(stacks, "[waiting for child]"), :>, 450 * MS }
  end

  def test_the_process_ends_with_its_last_thread
    [{}, OWN_WATCHER].each do |env|
      assert_equal "ok\n", record(program("programs/signal_habits.c"), "main_leaves_first", flags: WALL, env:).out
    end
  end

  Dir[File.join(ROOT, "tests/gauntlet/*.{c,cc}")].map { File.basename(_1, ".*") }.each do |name|
    next if name == "plugin" || (name == "generated_code" && !X86_64)

    define_method("test_#{name}_is_undisturbed") do
      assert_equal "ok\n", record(gauntlet(name), flags: WALL).out
      sampled { assert_operator share_under(stacks, "[truncated]"), :<, 0.02 }
    end
  end

  private

  def assert_known_times(measured, within: 0.1)
    found = stacks
    measured.each { |function, milliseconds| assert_ms milliseconds, found, "main", function, within: }
    WAITS.each do |function, wait|
      sampled { assert_operator value_under(found, function, wait), :>, 0.7 * measured[function] * MS, function }
    end
  end
end
