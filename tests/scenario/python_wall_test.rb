# -m wall on Python programs.
require_relative "support/python_scenario"

class PythonWallTest < PythonScenario
  def assert_crunch_holds_the_gil
    found = stacks
    assert_operator value_under(found, "<module>", "serve", "[waiting for GIL]"), :>, 0
    holders = rows("--by", "holder")
    sampled { assert_operator holders.fetch("crunch")["self"], :>, 0.8 * holders.values.sum { _1["self"] } }
    assert_includes rows("--by", "label:state").keys, "gil"
  end

  test_on(Pythons.each_layout, "waits_for_the_gil_have_their_holder") do |python|
    record_python(python, workload("gil"), flags: %w[-m wall])
    assert_crunch_holds_the_gil
  end

  test_on(Pythons.all.last(1), "the_agents_own_watcher_sees_them_too") do |python|
    record_python(python, workload("gil"), flags: %w[-m wall], env: { "CHIRI_WATCHER" => "thread" })
    assert_crunch_holds_the_gil
  end
end
