# Holds a native gauntlet program against the times in its first comment.
require_relative "scenario"
require_relative "users"

class GauntletScenario < Scenario
  include Users

  # Timers take a quarter of the samples, and miss threads that end between two ticks.
  TIMER_TOLERANCE = 0.5

  # `times` has the milliseconds under each chain of frames.
  def self.check(name, times, runs: 1)
    define_method("test_#{name}") do
      assert_times(times, runs) { record(gauntlet(name)) }
    end

    define_method("test_#{name}_as_an_ordinary_user") do
      skip "the other test ran as one" unless Process.uid.zero?
      copy = copy_for_user(gauntlet(name))
      assert_times(times, runs) { execute!(*chiri_as_user, "record", "--", copy) }
    end

    define_method("test_#{name}_on_timers") do
      assert_times(times, runs, within: TIMER_TOLERANCE) { record(gauntlet(name), flags: %w[--source timer]) }
    end
  end

  private

  def assert_times(times, runs = 1, within: 0.2)
    found = Array.new(runs) do
      assert_equal "ok\n", yield.out
      stacks
    end.flatten(1)
    times.each do |frames, milliseconds|
      assert_ms(runs * milliseconds, found, *frames.map { whole_name(_1) }, within:)
    end
    sampled { assert_operator share_under(found, "[truncated]"), :<, 0.01 }
  end

  # C++ names may carry their parameters.
  def whole_name(name) = /\A#{Regexp.escape(name)}(\(.*\))?\z/
end
