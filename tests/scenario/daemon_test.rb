# A program that makes itself a daemon is followed, and other survivors are named.
require_relative "support/background"
require_relative "support/scenario"

class DaemonTest < Scenario
  include Background

  FOREVER_MS = 20_000
  SOURCES = { "agent" => [], "kernel" => %w[--source kernel] }.freeze

  def teardown = @survivor && Process.kill("KILL", @survivor)

  SOURCES.each do |source, flags|
    %w[once twice late].each do |way|
      define_method("test_a_daemon_that_forks_#{way}_is_followed_by_the_#{source}") do
        run = chiri("record", *flags, "--", daemons, way, 300)
        assert_equal 3, run.status, run.err
        assert_match(/followed as process\s+#{run.out.to_i}\b/, run.err)
        refute_match(/runs on| user, /, run.err)
        assert_operator chiri!("info", "--json").json["facts"]["wall_ns"], :>, 250 * MS
        assert_ms 300, stacks, "main", "work_as_daemon"
      end
    end

    %w[exec attached].each do |way|
      define_method("test_a_survivor_by_#{way}_is_named_by_the_#{source}") do
        assert_left_running(start(*flags, "--", daemons, way, FOREVER_MS))
        refute_match(/daemon, /, errors)
      end
    end

    define_method("test_a_daemon_that_the_program_only_started_is_not_waited_for_by_the_#{source}") do
      assert_left_running(start(*flags, "--", "sh", "-c", "#{daemons} once #{FOREVER_MS}; exit 3"))
    end

    define_method("test_a_duration_leaves_the_daemon_running_with_the_#{source}") do
      assert_left_running(start(*flags, "-d", 1, "--", daemons, "once", FOREVER_MS))
      assert_operator value_under(stacks, "work_as_daemon"), :>, 0
    end
  end

  def test_ctrl_c_saves_and_leaves_the_daemon_running
    recorder = follow
    Process.kill("INT", -recorder)
    assert_left_running(recorder)
    assert_operator value_under(stacks, "work_as_daemon"), :>, 0
  end

  def test_other_signals_reach_the_daemon
    recorder = follow
    Process.kill("USR1", recorder)
    assert_equal ["signalled\n", 3], [@output.read, Process.wait2(recorder).last.exitstatus]
    @survivor = nil
  end

  def test_a_daemons_instructions_are_counted
    chiri("record", "-m", "instructions", "--", daemons, "twice", 1000)
    assert_operator rows.fetch("work_as_daemon")["self"], :>, 1_000_000
  end

  def test_rubys_daemon_is_followed
    helpers = File.join(ROOT, "tests/gauntlet/gauntlet")
    record("ruby", "-r", helpers, "-e", "def serve = burn_ms(300); Process.daemon; serve")
    assert_ms 300, stacks, "Object#serve"
  end

  private

  def daemons = program("programs/daemons.c")
  def errors = File.read(path("errors")).gsub(/\s+/, " ")

  def start(*words)
    @output, writer = IO.pipe
    recorder = spawn(CHIRI, "record", *words.map(&:to_s), chdir: folder, out: writer, err: path("errors"), pgroup: true)
    writer.close
    @survivor = Integer(@output.gets)
    recorder
  end

  def follow
    start("--", daemons, "once", FOREVER_MS).tap do
      sleep 0.02 until errors.include?("has become a daemon") && cpu_seconds(@survivor) >= 0.1
    end
  end

  def assert_left_running(recorder)
    assert_equal 3, Process.wait2(recorder).last.exitstatus
    assert_includes errors, "daemons runs on, no longer recorded; attach to it with: chiri record -p #{@survivor} "
    assert_equal 1, Process.kill(0, @survivor)
  end
end
