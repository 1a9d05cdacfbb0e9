# Programs that break other profilers. Each checks itself, and its first comment gives the times.
require_relative "support/scenario"
require_relative "support/users"

class GauntletTest < Scenario
  include Users

  # Milliseconds under each chain of frames.
  TIMES = {
    "alternate_stack" => { %w[main work_in_handler] => 600 },
    "close_all_fds" => { %w[main work_before_closing] => 200, %w[main work_after_closing] => 500 },
    "coroutines" => { %w[coroutine_body coroutine_work] => 600, %w[main scheduler_work] => 200 },
    "deep_recursion" => { ["main", "descend", "[frames omitted]", "descend", "work_at_bottom"] => 600 },
    "dlopen_reuse" => { %w[main alpha_work] => 600, %w[main beta_work] => 200 },
    "dlopen_runpath" => { %w[main alpha_work] => 500 },
    "eintr_waits" => { %w[main work_between_waits] => 300, %w[background_work] => 500 },
    "exec_chain" => { %w[main work_after_failed_exec] => 200, %w[main work_between_execs] => 400 },
    "fork_threads" => { %w[main parent_work] => 200, %w[main child_work] => 400 },
    "generated_code" => { %w[main generate_and_run] => 800 },
    "kernel_time" => { %w[read_zeros [kernel]] => 300, %w[touch_new_pages] => 300, %w[user_work] => 300 },
    "malloc_counts" => { %w[main burn_ms] => 500 },
    "own_sigprof" => { %w[work_with_own_timer] => 600, %w[work_with_default_handlers] => 300 },
    "signals_blocked" => { %w[work_with_signals_blocked] => 600, %w[work_with_signals_open] => 300 },
    "small_stacks" => { %w[work_on_small_stack] => 300, %w[work_near_stack_limit] => 300 },
    "sudden_death" => { %w[main work_before_death] => 900 },
    "thread_churn" => { %w[short_lived_work] => 500, %w[long_lived_work] => 500 }
  }.reject { |name, _| name == "generated_code" && !X86_64 }.freeze

  # These switch every few milliseconds, and a mere dozen ticks share out their time in the kernel.
  # On a busy machine one run in thirty is 20% off, so the sum of several is checked.
  RUNS = { "dlopen_reuse" => 3, "coroutines" => 2 }.freeze

  TIMES.each do |name, times|
    define_method("test_#{name}") do
      assert_times(name) { record(gauntlet(name)) }
    end

    define_method("test_#{name}_as_an_ordinary_user") do
      skip "the other test ran as one" unless Process.uid.zero?
      copy = copy_for_user(gauntlet(name))
      assert_times(name) { execute!(*chiri_as_user, "record", "--", copy) }
    end

    define_method("test_#{name}_on_timers") do
      assert_equal "ok\n", record(gauntlet(name), flags: %w[--source timer]).out
      assert_operator value_under(stacks), :>, times.values.sum * MS / 2
    end
  end

  %w[eintr_waits exec_chain own_sigprof signals_blocked alternate_stack].each do |name|
    define_method("test_#{name}_on_the_other_signal") do
      assert_times(name) { record(gauntlet(name), env: { "CHIRI_SIGNAL" => "URG" }) }
    end
  end

  private

  def assert_times(name)
    runs = RUNS.fetch(name, 1)
    found = Array.new(runs) do
      assert_equal "ok\n", yield.out
      stacks
    end.flatten(1)
    TIMES[name].each { |frames, milliseconds| assert_ms runs * milliseconds, found, *frames.map { whole_name(_1) } }
    assert_operator share_under(found, "[truncated]"), :<, 0.01
  end

  # C++ names may carry their parameters.
  def whole_name(name) = /\A#{Regexp.escape(name)}(\(.*\))?\z/
end
