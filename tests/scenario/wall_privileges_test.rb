# The thread that watches for waits keeps no privilege that the program has given up.
require_relative "support/scenario"

class WallPrivilegesTest < Scenario
  # After these the kernel no longer shows where threads wait.
  HIDING = %w[user effective_user group].freeze

  [*HIDING, "groups", "capabilities", "bounding_set", "new_privileges", "filter", "one_thread"].each do |what|
    define_method("test_#{what}_is_followed_at_once") do
      give_up(what)
      assert_ms 200, stacks, "sleep_afterwards", "[sleep]", within: 0.5 unless HIDING.include?(what)
    end
  end

  %w[user capabilities new_privileges].each do |what|
    define_method("test_#{what}_is_followed_when_no_wrapper_sees_the_call") { give_up(what, "unseen") }
  end

  def test_no_thread_is_started_under_an_unknown_filter
    assert_match(/seccomp\s+filter\s+that\s+chiri\s+could\s+not\s+read/, give_up("filter", "unseen").err)
    assert_operator value_under(stacks, "[blocked]"), :>, 100 * MS
  end

  def test_the_watcher_ends_and_starts_only_as_a_filter_allows = give_up("system_calls")

  private

  def give_up(*arguments)
    run = record(program("programs/wall_privileges.c", "-I#{ROOT}/src"), *arguments, flags: %w[-m wall])
    skip "only root can give that up" if run.out == "refused\n" && !Process.uid.zero?
    assert_equal "ok\n", run.out
    run
  end
end
