# Programs that break other profilers. Each checks itself, and its first comment gives the times.
require_relative "support/gauntlet_scenario"

class GauntletTest < GauntletScenario
  # Milliseconds under each chain of frames.
  TIMES = {
    "alternate_stack" => { %w[main work_in_handler] => 600 },
    "close_all_fds" => { %w[main work_before_closing] => 200, %w[main work_after_closing] => 500 },
    "deep_recursion" => { ["main", "descend", "[frames omitted]", "descend", "work_at_bottom"] => 600 },
    "dlopen_runpath" => { %w[main alpha_work] => 500 },
    "eintr_waits" => { %w[main work_between_waits] => 300, %w[background_work] => 500 },
    "exec_chain" => { %w[main work_after_failed_exec] => 200, %w[main work_between_execs] => 400 },
    "fork_threads" => { %w[main parent_work] => 200, %w[main child_work] => 400 },
    "generated_code" => { %w[main generate_and_run] => 800 },
    "malloc_counts" => { %w[main burn_ms] => 500 },
    "own_sigprof" => { %w[work_with_own_timer] => 600, %w[work_with_default_handlers] => 300 },
    "signals_blocked" => { %w[work_with_signals_blocked] => 600, %w[work_with_signals_open] => 300 },
    "small_stacks" => { %w[work_on_small_stack] => 300, %w[work_near_stack_limit] => 300 },
    "sudden_death" => { %w[main work_before_death] => 900 }
  }.freeze

  TIMES.each { |name, times| check(name, times) }

  %w[eintr_waits exec_chain own_sigprof signals_blocked alternate_stack].each do |name|
    define_method("test_#{name}_on_the_other_signal") do
      assert_times(TIMES[name]) { record(gauntlet(name), env: { "CHIRI_SIGNAL" => "URG" }) }
    end
  end
end
