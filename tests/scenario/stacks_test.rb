# chiri stacks, always on a process that the test has started.
require_relative "support/perf_events"
require_relative "support/rails_app"
require_relative "support/ruby_scenario"
require_relative "support/running"
require_relative "support/users"

class StacksTest < RubyScenario
  include PerfEvents
  include Running
  include Users

  SCRIPT = File.join(ROOT, "tests/programs/stuck_threads.rb")
  SOURCE = File.read(SCRIPT)

  # A page of the application is stuck with a lock until the file "go" is there.
  STUCK_PAGE = <<~RUBY.freeze
    module Stuck
      LOCK = Mutex.new
      def show = LOCK.synchronize { await_file } || super
      def await_file = (sleep 0.2 until File.exist?("go"))
    end
    TracePoint.new(:end) { _1.self.prepend(Stuck) if _1.self.to_s == "PagesController" }.enable
  RUBY

  def setup = need_debuggers

  test_on Rubies.fastest, "stuck_threads_have_their_states_lines_and_holders" do |ruby|
    running(*ruby.command, "--disable-gems", SCRIPT) do |process|
      await_rest(process.pid)
      assert_stuck_ruby chiri!("stacks", "--json", "-p", process.pid).json
    end
  end

  def test_an_ordinary_user_sees_blocked_and_running_threads
    need_debuggers(1)
    need_perf_events
    *user, command = chiri_as_user
    script = copy_for_user(SCRIPT, [File.basename(SCRIPT)])
    running(*user, "/usr/bin/ruby", "--disable-gems", script, "spin") do |process|
      found = await("a stack of the running thread") do
        seen = execute!(*user, command, "stacks", "--json", "-p", process.pid).json
        seen if threads_in(seen, "Object#spin").any? { _1["state"] == "running" }
      end
      assert_equal %w[io], threads_in(found, "Object#holder").map { _1["state"] }
    end
  end

  # Of three requests, two reach the same worker.
  def test_a_stuck_request_on_a_puma_cluster_has_its_holder_and_its_waiter
    skip RailsApp::MISSING unless RailsApp.installed?
    RailsApp.serve(chdir: folder, env: { "RUBYOPT" => "-r#{write("stuck.rb", STUCK_PAGE)}" }) do |server|
      requests = Array.new(3) { Thread.new { server.get("/pages/about") } }
      found = await("a request that waits for another") do
        seen = chiri!("stacks", "--json", "-p", server.master).json
        holders = threads_in(seen, "Stuck#await_file").map { _1.slice("pid", "tid") }
        seen if threads_in(seen, "Stuck#show").any? { _1["state"] == "lock" && holders.include?(_1["holder"]) }
      end
      assert_equal [server.master, *server.workers].sort, found["threads"].map { _1["pid"] }.uniq
    ensure
      write("go", "")
      requests.each(&:join)
    end
  end

  def test_a_native_deadlock_is_named_with_its_cycle
    [[], %w[-static]].each do |flags|
      running(program("programs/held_locks.c", *flags), "deadlock") do |process|
        await_rest(process.pid)
        found = chiri!("stacks", "--json", "-p", process.pid).json
        forwards, backwards, behind = %w[lock_forwards lock_backwards queue_behind].map { threads_in(found, _1).first }
        assert_equal [[forwards["tid"], backwards["tid"]].sort], found["deadlocks"].map(&:sort)
        assert_equal ["lock", forwards["tid"]], [behind["state"], behind["holder"]["tid"]]
        assert_match(/^deadlock:\n.* in lock_\w+ at held_locks.c:\d+ waits for a lock held by/, text_of(process.pid))
      end
    end
  end

  def test_equal_stacks_are_grouped_and_descendants_are_included
    running("sh", "-c", "sleep 600 & sleep 600 & echo; wait") do |shell|
      sleepers = await("both to sleep") do
        children = File.read("/proc/#{shell.pid}/task/#{shell.pid}/children").split
        children if children.map { File.read("/proc/#{_1}/comm") } == ["sleep\n"] * 2
      end
      [shell.pid, *sleepers].each { await_rest(_1) }
      assert_match(/^2 threads, sleep: sleep \(#{sleepers.min_by(&:to_i)}\), sleep \(\d+\)$/, text_of(shell.pid))
      assert_equal 1, chiri!("stacks", "--json", "--no-children", "-p", shell.pid).json["threads"].size
    ensure
      sleepers&.each { Process.kill("KILL", Integer(_1)) }
    end
  end

  def test_a_process_that_is_gone_or_another_users_is_refused
    gone = Process.wait(spawn("true"))
    assert_match(/there is no running process #{gone}/, chiri("stacks", "-p", gone).err)
    assert_equal 2, chiri("stacks").status
    skip "only root has another user at hand" unless Process.uid.zero?
    running("sh", "-c", "echo; read line") do |process|
      assert_match(/belongs to another user, root/, execute(*chiri_as_user, "stacks", "-p", process.pid).err)
    end
  end

  private

  def text_of(pid) = chiri!("stacks", "-p", pid).out

  def threads_in(found, name) = found["threads"].select { |thread| thread["frames"].any? { _1["name"] == name } }

  def assert_stuck_ruby(found)
    states = %w[holder victim pool_worker asleep].map { |name| threads_in(found, "Object##{name}").map { _1["state"] } }
    assert_equal [%w[io], %w[lock], %w[parked] * 3, %w[sleep]], states
    holder, victim = %w[holder victim].map { threads_in(found, "Object##{_1}").first }
    assert_equal holder.slice("pid", "tid"), victim["holder"]
    frame = victim["frames"].find { _1["name"] == "Object#victim" }
    assert_equal [SCRIPT, line_with(SOURCE, "def victim")], frame.values_at("file", "line")
    assert_equal [threads_in(found, "Object#lock_both").map { _1["tid"] }.sort], found["deadlocks"].map(&:sort)
  end
end
