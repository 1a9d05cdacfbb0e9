# The gauntlet programs whose time the ticks share out. On a shared processor their turns fall between
# ticks, and chiri can only warn. So no other test runs beside these.
require_relative "support/gauntlet_scenario"

class GauntletTicksTest < GauntletScenario
  check "kernel_time", { %w[read_zeros [kernel]] => 300, %w[touch_new_pages] => 300, %w[user_work] => 300 }

  # On a shared processor a short thread starts just after a tick, and timers never see it.
  check "thread_churn", { %w[short_lived_work] => 500, %w[long_lived_work] => 500 }

  # These switch every few milliseconds, and a mere dozen ticks share out their time in the kernel.
  # On a busy machine one run in thirty is 20% off, so the sum of several is checked.
  check "dlopen_reuse", { %w[main alpha_work] => 600, %w[main beta_work] => 200 }, runs: 3
  check "coroutines", { %w[coroutine_body coroutine_work] => 600, %w[main scheduler_work] => 200 }, runs: 2
end
