# --by holder, beside what the programs measure of themselves.
require_relative "support/perf_events"
require_relative "support/ruby_scenario"

class HoldersTest < RubyScenario
  include PerfEvents

  WALL = %w[-m wall].freeze
  NATIVE = "programs/held_locks.c".freeze
  SCRIPT = File.join(ROOT, "tests/programs/held_locks.rb")

  def test_a_running_holder = assert_holders(record(program(NATIVE), "running", flags: WALL))
  def test_a_sleeping_holder = assert_holders(record(program(NATIVE), "sleeping", flags: WALL))

  def test_holders_as_the_agents_own_thread_sees_them
    assert_holders record(program(NATIVE), "sleeping", flags: WALL, env: OWN_WATCHER)
  end

  def test_holders_in_a_static_program
    need_perf_events
    assert_holders record(program(NATIVE, "-static"), "running", flags: WALL)
  end

  def test_work_outside_a_briefly_held_mutex_is_not_blamed
    record(program(NATIVE), "brief", flags: WALL)
    shares = holder_shares
    sampled { assert_operator shares.fetch("work_outside", 0), :<, 0.02 }
    sampled { assert_operator shares.fetch("hold_long"), :>, shares.fetch("hold_short", 0) }
  end

  test_on Rubies.fastest, "a_mutex_and_the_gvl" do |ruby|
    assert_holders record_ruby(ruby, SCRIPT, "mutex", flags: WALL)
    assert_holders record_ruby(ruby, SCRIPT, "gvl", flags: WALL), %w[--focus Queue#pop --hide cpu_ms]
  end

  def test_a_monitor_as_the_agents_own_thread_sees_it
    assert_holders record_ruby(Rubies.fastest.last, SCRIPT, "monitor", flags: WALL, env: OWN_WATCHER)
  end

  def test_a_parked_pool_and_a_join_are_not_contention
    run = record(program(NATIVE), "parked", flags: WALL)
    states = rows("--by", "label:state").transform_values { _1["self"] }
    sampled { assert_operator states.fetch("parked"), :>, 1000 * MS }
    sampled { assert_operator states.fetch("lock", 0), :<, states.fetch("parked") / 10 }
    assert_match(/% parked/, run.err)
  end

  def test_waits_are_under_their_lines_and_can_be_chosen_by_holder
    record(program(NATIVE), "sleeping", flags: WALL)
    line = line_with(File.read(File.join(ROOT, "tests", NATIVE)), "the waiter's line")
    assert_match(/held_locks.c:#{line}\z/, rows("--by", "line", "--label", "state=lock").keys.first)
    assert_equal rows("--by", "holder").fetch("hold_long")["self"],
                 value_under(stacks("--label", "holder=hold_long"), "wait_for_turn", "[waiting for lock]")
    assert_match(/hold_long/, chiri!("shell", stdin: "by holder\ntop\n").out)
    chiri!("merge", "-o", "twice.chiri", "profile.chiri", "profile.chiri")
    assert_equal 2 * rows("--by", "holder").fetch("hold_long")["self"],
                 rows("--by", "holder", "twice.chiri").fetch("hold_long")["self"]
    compared = chiri!("diff", "--by", "holder", "profile.chiri", "twice.chiri").out
    assert_equal ["hold_long"], compared.scan(/hold_long|no wait/)
  end

  def test_a_profile_without_holders_is_refused
    record("true")
    ["profile.chiri", File.join(ROOT, "tests/samples/version-1.0.chiri")].each do |file|
      run = chiri("report", "--by", "holder", file)
      assert_equal 1, run.status
      assert_match(/record it with chiri record -m wall/, run.err)
      assert_match(/record it with chiri record -m wall/, chiri("diff", "--by", "holder", file, file).err)
    end
  end

  private

  def holder_shares(*flags)
    report = chiri!("report", "--json", "--limit", "0", "--by", "holder", *flags).json
    report["rows"].to_h { [_1["name"], _1["self"].fdiv(report["total"])] }
  end

  def assert_holders(run, filters = %w[--label state=lock]) = assert_shares(run.json, holder_shares(*filters))

  # On a busy machine the holder also waits for a processor between the two functions, which the
  # programs do not measure.
  def assert_shares(measured, shares)
    both = shares.slice(*measured.keys).values.sum
    sampled { assert_operator both, :>, 0.7, shares }
    measured.each do |name, milliseconds|
      sampled { assert_in_delta milliseconds / measured.values.sum, shares.fetch(name, 0) / both, 0.1, shares }
    end
  end
end
