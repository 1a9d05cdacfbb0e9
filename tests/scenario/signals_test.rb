# The program keeps the use of the signals that the agent samples with.
require_relative "support/scenario"

class SignalsTest < Scenario
  HABITS = File.read(File.join(ROOT, "tests/programs/signal_habits.c")).scan(/HABIT\((\w+)\)/).flatten - ["function"]

  HABITS.each do |habit|
    define_method("test_#{habit}") do
      habits = program("programs/signal_habits.c")
      [{}, { "CHIRI_SIGNAL" => "URG" }].each do |env|
        assert_equal "ok\n", record(habits, habit, env:, rlimit_core: 0).out
        assert_ms 200, stacks, "work"
      end
    end
  end

  def test_samples_do_not_follow_the_programs_signals
    record(program("programs/signal_habits.c"), "raises_in_rhythm", flags: %w[-F 100])
    sampled { assert_in_delta 0.5, share_under(stacks, "after_raising"), 0.2 }
  end

  def test_go_can_still_preempt
    execute!("go", "build", "-o", "preempted", File.join(ROOT, "tests/programs/preempted.go"),
             env: { "GOCACHE" => File.join(BUILD, "go-cache") })
    assert_equal "ok\n", record("./preempted", flags: %w[-d 60]).out
    sampled { assert_operator share_under(stacks, "main.spin"), :>, 0.2 }
  end

  def test_sanitized_programs_run
    assert_match(/^ok$/, record(program("programs/spin.c", "-fsanitize=address"), 200).out)
    assert_ms 200, stacks, "main", "spin"
  end
end
