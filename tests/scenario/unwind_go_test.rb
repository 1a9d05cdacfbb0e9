# Calls from Go to C keep their Go callers.
require_relative "support/scenario"
require_relative "support/perf_events"

class UnwindGoTest < Scenario
  include PerfEvents

  INTO_C = %w[runtime.cgocall runtime.asmcgocall].freeze

  def setup
    FileUtils.cp("#{ROOT}/tests/programs/unwind_cgo.go", path("main.go"))
    execute! "go", "build", "-o", "app", "main.go", env: { "CGO_ENABLED" => "1" }
  end

  def under(found, caller, *callees) = value_under(found, "runtime.goexit", "main.main", caller, *INTO_C, *callees)

  def test_with_the_agent
    record "./app"
    found = stacks
    assert_equal value_under(found, "count"), under(found, "main.short", "count") + under(found, "main.moved", "count")
    assert_equal value_under(found, "spin"), under(found, "main.long", "spin")
    assert_operator under(found, "main.moved", "count"), :>, 0
    assert_operator under(found, "main.moved", "callBack", "main.callBack"), :>, 0
  end

  def test_with_the_kernel_source
    need_perf_events
    record "./app", flags: %w[--source kernel]
    found = stacks
    assert_operator under(found, "main.short", "count"), :>, 0
    sampled { assert_operator under(found, "main.long", "spin"), :>, value_under(found, "spin") * 0.6 }
    assert_equal 0, value_under(found, /\Amain\.(short|moved)/, "spin") + value_under(found, "main.long", "count")
  end
end
