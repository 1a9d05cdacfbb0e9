# A process that has the agent serves other commands from its spool, where nobody may sample it from outside.
require_relative "support/gem_scenario"
require_relative "support/waiting"

class RecordedProcessTest < GemScenario
  include Waiting

  def confined(*arguments) = [program("programs/forbid_perf.c"), CHIRI, *arguments.map(&:to_s)]

  def snapshot(pid, *having)
    await("#{having} in a snapshot") do
      execute!(*confined("snapshot", "-p", pid))
      stacks.then { |all| all if having.all? { value_under(all, _1).positive? } }
    end
  end

  # What top prints, up to the first row of `function`.
  def top(pid, function)
    IO.popen([*confined("top", "-d", 100, "-p", pid), { chdir: folder, err: File::NULL }]) do |output|
      output.gets("  #{function}").tap { assert_match(/% +#{function}\z/, _1) }
    end
  end

  # Yields the ids that the command prints in its first lines, by their words.
  def running(*command, lines:)
    IO.popen([*command, { chdir: folder }]) do |output|
      yield Array.new(lines) { output.gets.split }.to_h
    ensure
      write("end", "")
      output.read
    end
  end

  def recording(*flags, &)
    running(CHIRI, "record", "-q", *flags, "--", program("programs/top_work.c"), "fork", lines: 2, &)
  end

  def test_a_snapshot_has_the_process_and_its_descendants
    recording("-o", "whole.chiri") do |pids|
      snapshot(pids["program"], "hot", "child_work")
      assert_equal 0, value_under(snapshot(pids["worker"], "child_work"), "hot")
      refute_match(/% +hot\b/, top(pids["worker"], "child_work"))
    end
    assert_operator value_under(stacks("whole.chiri"), "hot"), :>, 0
  end

  def test_top_follows_a_recording_whose_spools_come_and_go
    recording("--every", "0.2") { top(_1["program"], "hot") }
  end

  def test_the_gem_is_found_after_its_title_has_overwritten_the_environment
    source = <<~'RUBY'
      Chiri.start("own.chiri")
      $0 = "a server with a long title " * 500
      puts "program #{Process.pid}"
      $stdout.flush
      (fib(20) && sleep(0.02)) until File.exist?("end")
    RUBY
    running(*script(SYSTEM_RUBY, source), lines: 1) do |pids|
      snapshot(pids["program"], "Object#fib")
      top(pids["program"], "Object#fib")
    end
  end

  SERVER = <<~'RUBY'.freeze
    def stuck = sleep
    def busy = (fib(22) until File.exist?("end"))
    Thread.new { stuck }.then { Thread.pass until _1.status == "sleep" }
    puts "program #{Process.pid}"
    $stdout.flush
    busy
  RUBY

  # The states of the threads, once stacks has found them in the functions.
  def states_in(*functions, flags: [], forbidden: "SYS_process_vm_readv")
    command = [program("programs/forbid_perf.c", "-DFORBIDDEN=#{forbidden}"), CHIRI, "stacks", "--json", "-p"]
    running(CHIRI, "record", "-q", *flags, "--", *script(SYSTEM_RUBY, SERVER), lines: 1) do |pids|
      await("stacks in #{functions}") do
        threads = execute!(*command, pids["program"]).json["threads"]
        found = functions.map { |name| threads.find { |one| one["frames"].any? { _1["name"] == name } } }
        found.map { _1["state"] } if found.all? && found.first["state"] == "running"
      end
    end
  end

  def test_stacks_takes_running_threads_from_the_spool
    assert_equal %w[running], states_in("Object#busy", forbidden: "SYS_perf_event_open")
    FileUtils.rm(path("end"))
    assert_equal %w[running], states_in("Object#busy")
  end

  def test_in_wall_mode_it_takes_the_waits_too
    assert_equal %w[running sleep], states_in("Object#busy", "Object#stuck", flags: %w[-m wall --every 0.5])
  end

  def test_other_processes_get_a_message
    running(program("programs/top_work.c"), lines: 1) do |pids|
      assert_match(/is not being recorded.*chiri record -p/, chiri("snapshot", "-p", pids["program"]).err)
    end
    assert_match(/no running process/, chiri("snapshot", "-p", 2_147_483_647).err)
    assert_equal 2, chiri("snapshot").status
  end
end
