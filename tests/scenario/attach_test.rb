# chiri record -p, always on a process that the test has started.
require_relative "support/background"
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/users"

class AttachTest < Scenario
  include Background
  include PerfEvents
  include Users

  ENDLESS_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) " \
                  "SELECT sum(length(printf('%d', i))) FROM n".freeze

  def setup = need_perf_events

  # Yields the process, which has printed its first line.
  def running(*command, **options)
    IO.popen(command, "r+", chdir: folder, **options) do |process|
      process.gets
      yield process
    ensure
      Process.kill("KILL", process.pid)
    end
  end

  # Yields chiri's id once it is sampling, and then waits for it.
  def attached(pid)
    recorder = Process.spawn(CHIRI, "record", "-q", "-p", pid.to_s, chdir: folder)
    sleep 0.01 until File.read("/proc/#{recorder}/maps").include?("perf_event")
    sleep 0.3
    yield recorder
    assert_predicate Process.wait2(recorder).last, :success?
  end

  def test_a_running_sqlite_has_whole_named_stacks
    running("sh", "-c", "echo; exec sqlite3 :memory: \"$0\"", ENDLESS_QUERY) do |process|
      sleep 0.2
      chiri!("record", "-p", process.pid, "-d", "2")
    end
    found = stacks
    sampled do
      assert_operator share_under(found, "__libc_start_call_main", "sqlite3_step", "sqlite3VdbeExec"), :>, 0.95
    end
    sampled { assert_operator share_under(found, "[truncated]"), :<, 0.005 }
    assert_in_delta 2000, facts["wall_ns"] / MS, 300
  end

  def test_a_loop_as_long_as_the_period_has_its_true_shares
    running(program("programs/rhythm.c"), MS.to_s, "60000") { chiri!("record", "-p", _1.pid, "-d", "1") }
    sampled { assert_in_delta 0.75, share_under(stacks, "long_part"), 0.09 }
  end

  def test_old_and_new_threads_are_sampled_and_the_process_runs_on
    running(work, "threads") do |process|
      attached(process.pid) do |recorder|
        process.write("x")
        sleep 0.5
        Process.kill("INT", recorder)
      end
      process.close_write
      assert_empty process.read
      assert_equal "0", File.read("/proc/#{process.pid}/stat").split.last
    end
    sampled { assert_operator share_under(stacks, /clone/, "early_thread"), :>, 0.3 }
    sampled { assert_operator share_under(stacks, /clone/, "late_thread", "direct_leaf"), :>, 0.1 }
    assert_includes rows("--by", "thread").keys.join, "latecomer"
  end

  def test_a_process_that_ends_while_attached_leaves_its_profile
    running(work, "threads") { |process| attached(process.pid) { Process.kill("KILL", process.pid) } }
    sampled { assert_operator share_under(stacks, "early_thread"), :>, 0.9 }
  end

  def test_a_program_in_other_namespaces_is_named_from_its_own_files
    isolate = %w[unshare --map-root-user --mount --pid --fork --kill-child]
    skip "namespaces are forbidden here" unless execute(*isolate, "true").success?
    Dir.mkdir(path("inside"))
    script = "mount -t tmpfs none inside && cp #{work} inside/hidden && exec inside/hidden threads"
    running(*isolate, "sh", "-c", script, err: File::NULL) do |process|
      inner = File.read("/proc/#{process.pid}/task/#{process.pid}/children").to_i
      attached(inner) { Process.kill("KILL", inner) }
    end
    sampled { assert_operator share_under(stacks, /clone/, "early_thread"), :>, 0.9 }
    assert_includes rows("--by", "module"), "hidden"
  end

  def test_an_ordinary_user_attaches_to_a_process_whose_program_was_deleted
    copy = copy_for_user(work, [File.basename(work)])
    *as_user, command = chiri_as_user
    running(*as_user, copy, "threads") do |process|
      File.delete(copy)
      execute!(*as_user, command, "record", "-p", process.pid, "-d", "0.3")
    end
    sampled { assert_operator share_under(stacks, /clone/, "early_thread"), :>, 0.8 }
  end

  def test_an_idle_process_is_said_to_be_idle
    running("sh", "-c", "echo; read line") do |process|
      sleep 0.1
      assert_match(/idle/, chiri!("record", "-p", process.pid, "-d", "0.1").err)
    end
  end

  # Yields the ids of a master that waits, and of a child and a grandchild that work.
  def with_cluster
    spin = "#{program("programs/spin.c")} 60000"
    IO.popen(["sh", "-c", "echo $$; #{spin} & sh -c '#{spin}; exit' & wait"], pgroup: true) do |master|
      yield(*Array.new(3) { Integer(master.gets) })
    ensure
      Process.kill("KILL", -master.pid)
    end
  end

  def sampled_pids = rows("--by", "process", "--focus", "^spin$").keys.map { Integer(_1[/\((\d+)\)/, 1]) }.sort

  def test_a_master_stands_for_its_running_descendants
    with_cluster do |master, *workers|
      refute_match(/idle/, chiri!("record", "-p", master, "-d", "0.5").err)
      assert_equal workers.sort, sampled_pids
      sampled { assert_operator share_under(stacks, "_start", "main", "spin"), :>, 0.9 }
      assert_match(/idle/, chiri!("record", "-p", master, "--no-children", "-d", "0.2").err)
    end
  end

  def test_several_processes_are_each_counted_once
    with_cluster do |master, *workers|
      [["-p", workers.join(",")], workers.flat_map { ["-p", _1] }, ["-p", [*workers, master, workers.first].join("\n")]]
        .each do |flags|
        before = cpu_ms(workers)
        start = Process.clock_gettime(Process::CLOCK_MONOTONIC)
        chiri!("record", *flags, "-d", "0.4")
        used = cpu_ms(workers) - before
        while_attached = used * 0.4 / (Process.clock_gettime(Process::CLOCK_MONOTONIC) - start)
        assert_equal workers.sort, sampled_pids
        sampled { assert_includes (0.6 * while_attached)..(1.1 * used), value_under(stacks) / MS }
      end
    end
  end

  def cpu_ms(pids) = 1000 * pids.sum { cpu_seconds(_1) }

  def test_wrong_lists_of_processes_are_refused
    ["", "1,", "1,,2", "1x", "0", "-3", "99999999999"].each do |list|
      assert_match(/takes process ids/, chiri("record", "-p", list).err, list)
    end
    assert_equal 2, chiri("record", "--no-children", "--", "true").status
    running("sh", "-c", "echo; read line") do |process|
      gone = Process.wait(Process.spawn("true"))
      assert_match(/no running process #{gone};/, chiri("record", "-p", "#{process.pid},#{gone}").err)
    end
  end

  def test_a_process_that_is_gone_is_refused
    run = chiri("record", "-p", Process.wait(Process.spawn("true")))
    assert_equal 1, run.status
    assert_match(/no running process \d+; ps/, run.err)
    refute_path_exists path("profile.chiri")
  end

  def test_another_users_process_is_refused
    skip "it takes root to start processes as two users" unless Process.uid.zero?
    running(work, "threads") do |process|
      run = execute(*chiri_as_user, "record", "-p", process.pid)
      assert_equal 1, run.status
      assert_match(/belongs to another user, root.*sudo/, run.err)
    end
  end
end
