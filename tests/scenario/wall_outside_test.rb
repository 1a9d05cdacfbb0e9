# -m wall with no thread in the program: attached, static, and under chiri record.
require_relative "support/gem_scenario"
require_relative "support/perf_events"
require_relative "support/running"
require_relative "support/users"

class WallOutsideTest < GemScenario
  include PerfEvents
  include Running
  include Users

  WALL = %w[-m wall].freeze
  SCRIPT = File.join(ROOT, "tests/programs/stuck_threads.rb")
  COUNT_THREADS = "set -- /proc/$$/task/*; echo $#".freeze

  def setup = need_debuggers

  def test_a_launched_program_has_no_extra_thread
    assert_equal "1\n", record("sh", "-c", COUNT_THREADS, flags: WALL).out
    assert_equal "2\n", record("sh", "-c", COUNT_THREADS, flags: WALL, env: OWN_WATCHER).out
  end

  def test_the_agent_takes_over_when_chiri_is_killed
    script = <<~SH
      kill -9 $PPID
      until set -- /proc/$$/task/*; [ $# = 2 ] || [ $((tries += 1)) = 1000000 ]; do :; done
      sleep 0.3
      echo $#
    SH
    assert_equal "2\n", chiri("record", *WALL, "--", "sh", "-c", script).out
    await("the shell to end") { chiri("report").success? }
    sampled { assert_operator value_under(stacks, "[waiting for child]"), :>, 200 * MS }
  end

  def test_a_static_program_has_its_known_times
    need_perf_events
    measured = record(program("programs/known_waits.c", "-static"), flags: WALL).json
    found = stacks
    measured.each { |function, milliseconds| assert_ms milliseconds, found, "main", function, within: 0.15 }
    assert_empty %w[running sleep lock io] - rows("--by", "label:state").keys
  end

  def test_a_thread_that_takes_the_place_of_an_unwatched_one_is_found
    need_perf_events
    printed = record(program("programs/swapped_thread.c", "-static"), flags: WALL).out
    skip "this kernel offers no io_uring" if printed == "no io_uring\n"
    assert_ms 300, stacks, "sleep_in_newcomer", "[sleep]", within: 0.4
  end

  def test_no_wait_of_a_static_program_is_interrupted
    need_perf_events
    assert_equal "ok\n", record(program("gauntlet/eintr_waits.c", "-static"), flags: WALL).out
  end

  def test_threads_that_were_blocked_before_have_their_states_for_an_ordinary_user
    need_debuggers(1)
    need_perf_events
    *user, command = chiri_as_user
    running(*user, "/usr/bin/ruby", "--disable-gems", copy_for_user(SCRIPT, [File.basename(SCRIPT)])) do |process|
      await_rest(process.pid)
      execute!(*user, command, "record", *WALL, "-d", "1", "-p", process.pid)
    end
    elapsed = facts["wall_ns"].fdiv(MS)
    found = stacks
    { "holder" => "[waiting for I/O]", "victim" => "[waiting for lock]", "asleep" => "[sleep]" }.each do |name, wait|
      assert_ms elapsed, found, "Object##{name}", wait
    end
    assert_includes rows("--by", "holder").keys, "block in Object#holder"
  end

  def test_an_idle_server_is_not_charged_its_earlier_waits_for_a_processor
    need_perf_events
    processor = File.read("/proc/self/status")[/^Cpus_allowed_list:\s+(\d+)/, 1]
    running("taskset", "-c", processor, "/usr/bin/ruby", "--disable-gems", "-e", <<~RUBY) do |process|
      def work = 1_000_000.times {}
      $0 = "master of none"
      other = Thread.new { system("sh", "-c", "while [ $((i += 1)) != 20000 ]; do :; done") }
      work
      other.join
      puts "ready"
      $stdout.flush
      sleep
    RUBY
      await_rest(process.pid)
      chiri!("record", *WALL, "-F", "10000", "-d", "0.2", "-p", process.pid)
    end
    assert_equal 0, value_under(stacks, "[waiting for CPU]")
    assert_equal ["master of none"], rows("--by", "process").keys.map { _1[/.*(?= \()/] }
  end

  def test_waits_have_their_labels_and_one_thread_each
    command = script(SYSTEM_RUBY, <<~RUBY)
      def nap = Chiri.label(job: :late) { sleep 0.3 }
      start = Process.clock_gettime(Process::CLOCK_MONOTONIC, :millisecond)
      Thread.new { nap }.join
      p Process.clock_gettime(Process::CLOCK_MONOTONIC, :millisecond) - start
    RUBY
    elapsed = record(*command, flags: WALL).json
    assert_ms elapsed, stacks("--label", "job=late"), "Object#nap", "[sleep]"
    assert_equal 1, rows("--by", "process").size
    tids = rows("--by", "thread").keys.map { _1[/\d+(?=\)\z)/] }
    assert_equal tids.uniq, tids
  end

  def test_a_short_wait_after_a_long_idle_time_is_seen
    script = write("app.rb", <<~RUBY)
      def now_ms = Process.clock_gettime(Process::CLOCK_MONOTONIC, :float_millisecond)
      def brief(start = now_ms) = sleep(0.06) && (now_ms - start)
      p(Array.new(3) { sleep(0.6) && brief }.sum)
    RUBY
    need_perf_events
    assert_ms record("ruby", "--disable-gems", script, flags: WALL).json, stacks, "Object#brief"
  end

  def test_each_window_has_its_own_share_of_a_long_wait
    chiri!("record", *WALL, "--every", "0.5", "-o", "windows", "--", "sleep", "1.7")
    Dir[path("windows/*.chiri")].sort[1..-2].each do |window|
      length_ms = chiri!("info", "--json", window).json["facts"]["wall_ns"].fdiv(MS)
      assert_ms length_ms, stacks(window), "[sleep]", within: 0.3
    end
  end
end
