# Nothing grows with the number of windows. ./dev soak measures a thousand.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/window_growth"

class WindowsGrowthTest < Scenario
  include PerfEvents

  def assert_flat(*flags)
    early, late = WindowGrowth.new(CHIRI, folder).measure("-F", "1000", *flags, windows: 60)
    # AddressSanitizer keeps what is freed.
    unknown = File.binread(CHIRI).include?("__asan_init") ? %i[tool_kib tool_mappings] : []
    assert_empty WindowGrowth.risen(early, late) - unknown, "from #{early}\nto   #{late}"
    assert_operator Dir[path("profiles/*")].sum { File.size(_1) }, :<=, 200_000
    stacks("profiles")
  end

  def test_with_the_agent
    all = assert_flat
    assert_operator value_under(all, /\APage#render_/), :>, 0
    sampled { assert_operator share_under(all, "[unreadable Ruby frame]"), :<, 0.05 }
  end

  def test_from_outside
    need_perf_events
    assert_flat "--source", "kernel"
  end
end
