# The thread that watches for waits keeps no privilege that the program has given up.
require_relative "support/scenario"
require_relative "support/users"

class WallPrivilegesTest < Scenario
  include Users

  %w[user effective_user group groups capabilities bounding_set new_privileges filter one_thread root].each do |what|
    define_method("test_#{what}_is_followed_at_once") do
      give_up(what)
      assert_ms 200, stacks, "sleep_afterwards", "[sleep]", within: 0.5
    end
  end

  %w[user capabilities new_privileges root].each do |what|
    define_method("test_#{what}_is_followed_when_no_wrapper_sees_the_call") { give_up(what, "unseen") }
  end

  def test_no_thread_is_started_under_an_unknown_filter
    assert_match(/seccomp\s+filter\s+that\s+chiri\s+could\s+not\s+read/, give_up("filter", "unseen").err)
    sampled { assert_operator value_under(stacks, "[blocked]"), :>, 100 * MS }
  end

  def test_the_watcher_ends_and_starts_only_as_a_filter_allows = give_up("system_calls")

  %w[user jail].product({ outside: {}, inside: OWN_WATCHER }.to_a) do |what, (side, env)|
    define_method("test_later_threads_and_workers_have_stacks_#{side}_after_a_change_of_#{what}") do
      skip "only root can give that up" unless Process.uid.zero?
      run = record(program("programs/wall_master.c"), what, flags: %w[-m wall], env:)
      assert_equal "dumpable 0\n", run.out
      refute_match(/^warning/, run.err)
      assert_ms 200, stacks, "sleep_in_thread", "[sleep]", within: 0.5
      assert_ms 200, stacks, "main", "read_in_worker", "[waiting for I/O]", within: 0.5
      assert_ms 200, stacks, "main", "join_in_master", "[parked]", within: 0.5
    end
  end

  def test_waits_that_the_kernel_hides_keep_their_total_and_are_reported
    master = program("programs/wall_master.c")
    run = execute!(*chiri_as_user, "record", "-m", "wall", "--", copy_for_user(master, [File.basename(master)]), "hide")
    assert_match(/^warning +the kernel would not show/, run.err)
    assert_ms 600, stacks, "[blocked]", within: 0.3
  end

  private

  def give_up(*arguments)
    built = program("programs/wall_privileges.c", "-I#{ROOT}/src")
    run = record(built, *arguments, flags: %w[-m wall], env: OWN_WATCHER)
    skip "only root can give that up" if run.out == "refused\n" && !Process.uid.zero?
    assert_equal "ok\n", run.out
    run
  end
end
