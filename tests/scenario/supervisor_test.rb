# chiri stands between the program and a supervisor or a shell, and neither may notice.
require "io/console"
require "pty"
require "timeout"
require_relative "support/background"
require_relative "support/scenario"

class SupervisorTest < Scenario
  include Background

  SIGNALS = Signal.list
  # libc keeps 32 and 33 to itself.
  CATCHABLE = [*1..31, *34..64] - SIGNALS.values_at("KILL", "STOP", "TERM")

  def teardown = @leader && end_group(@leader)

  { "record" => %w[record -q], "stat" => %w[stat -o figures] }.each do |name, words|
    define_method("test_#{name}_passes_on_every_signal_once") do
      supervise(words)
      CATCHABLE.each do |number|
        Process.kill(number, @leader)
        assert_equal "#{number} 0", line
      end
      execute!("kill", "-s", "USR1", "--queue", 7, @leader)
      assert_equal "#{SIGNALS["USR1"]} 7", line
      assert_ends_in_good_order
    end
  end

  def test_chiri_stops_and_goes_on_with_the_program
    echo = supervise(%w[record -q], "stoppable")
    [@leader, -@leader, echo].each do |continued|
      Process.kill("TSTP", @leader)
      assert_equal SIGNALS["TSTP"], wait(Process::WUNTRACED).stopsig
      assert_equal "T", state(echo)
      Process.kill("CONT", continued)
      assert_equal "#{SIGNALS["CONT"]} 0", line
      within_time { sleep 0.01 while state(@leader) == "T" }
      skip_to("USR2")
    end
    assert_ends_in_good_order
  end

  def test_a_duration_ends_a_stopped_program
    assert_equal 143, chiri("record", "-d", "0.2", "--", "sh", "-c", "kill -TSTP $$", pgroup: true).status
  end

  def test_ctrl_z_and_fg_work_in_a_shell
    in_shell("stoppable") do |keys, echo|
      keys.write("\C-z")
      read_until(/Stopped/)
      assert_equal "T", state(echo)
      keys.puts("fg")
      read_until(/^#{SIGNALS["CONT"]} 0/)
    end
  end

  ["", "own_group"].each do |way|
    define_method("test_the_terminals_signals_arrive_once_#{way}") do
      in_shell(way) do |keys|
        keys.write("\C-c")
        assert_equal "#{SIGNALS["INT"]} 0", line
        keys.winsize = [30, 100]
        assert_equal "#{SIGNALS["WINCH"]} 0", line
        keys.write("\C-z")
        assert_equal "#{SIGNALS["TSTP"]} 0", line
      end
    end
  end

  def test_chiri_needs_no_stack_from_the_limit
    run = execute!("sh", "-c", 'ulimit -s 64; exec "$@"', "sh", CHIRI, "record", "--", "sh", "-c",
                   "ulimit -s; #{program("programs/spin.c")} 100")
    assert_equal "64\n", run.out.lines.first
    assert_operator value_under(stacks, "main", "spin"), :>, 0
  end

  private

  def within_time(&) = Timeout.timeout(60, &)
  def line = within_time { @output.gets.strip }
  def wait(flags = 0) = within_time { Process.wait2(@leader, flags).last }
  def state(pid) = File.read("/proc/#{pid}/stat").rpartition(")").last.split.first

  def read_until(pattern)
    loop { line.match(pattern)&.then { return _1 } }
  end

  def skip_to(signal)
    Process.kill(signal, @leader)
    read_until(/^#{SIGNALS[signal]} /)
    # A lower number goes first, so one that was sent before may still come.
    Process.kill(64, @leader)
    read_until(/^64 /)
  end

  def supervise(words, *way)
    @output, writer = IO.pipe
    @leader = spawn(CHIRI, *words, "--", program("programs/signal_echo.c"), *way,
                    chdir: folder, out: writer, pgroup: true)
    writer.close
    Integer(line)
  end

  def assert_ends_in_good_order
    Process.kill("TERM", @leader)
    assert_equal ["#{SIGNALS["TERM"]} 0", 0], [line, wait.exitstatus]
  end

  def in_shell(way)
    @output, keys, @leader = PTY.spawn("bash", "--norc", "--noediting", "+o", "history", "-i", chdir: folder)
    keys.echo = false
    keys.puts("echo; #{CHIRI} record -q -- #{program("programs/signal_echo.c")} #{way}")
    echo = Integer(read_until(/^\d+$/)[0])
    yield keys, echo
    Process.kill("TERM", echo)
    keys.puts("ls")
    read_until(/profile\.chiri/)
  end
end
