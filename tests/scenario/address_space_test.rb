# The agent maps memory as it goes, and must keep out of the program's way.
require_relative "support/scenario"

class AddressSpaceTest < Scenario
  def test_a_hole_that_the_program_made_stays_free_while_the_spool_grows
    assert_equal "ok\n", record(program("programs/remaps_its_hole.c"), flags: %w[-m cpu,heap --exact]).out
    assert_equal 20_001, value_under(stacks("--metric", "alloc_count"), "main", "branch")
  end
end
