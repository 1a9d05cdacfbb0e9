# chiri top, on a terminal and without one. programs/top_work.c has the answers.
require_relative "support/scenario"
require_relative "support/perf_events"
require_relative "support/pseudo_terminal"

class TopTest < Scenario
  include PerfEvents
  include Waiting

  HOT_ROW = /% +hot\b/

  def worker = program("programs/top_work.c")
  def state_of(pid) = File.read("/proc/#{pid}/stat").rpartition(")").last.split.first

  def on_terminal(*command, env: {})
    PseudoTerminal.open(*command, chdir: folder, env: { "TMPDIR" => folder, **env }) do |terminal|
      terminal.await_text(HOT_ROW)
      refute_predicate terminal, :restored?
      yield terminal
    end
  ensure
    write("end", "")
  end

  def top(&) = on_terminal(CHIRI, "top", "--", worker, &)

  def assert_ends(terminal, status)
    assert_equal status, terminal.status
    assert_predicate terminal, :restored?
    assert_empty Dir[path("chiri-*")]
  end

  def test_the_keys_sort_filter_switch_show_callers_and_save
    top do |terminal|
      terminal.await_text(/top_work\.c:\d+|gauntlet\.h:\d+/)
      { "s" => /sorted by total.*?% +their_caller.*?% +hot/m, "f" => /frames: native/, "ff" => /frames: mixed/,
        "/(\r" => /the filter/, "b" => /total% +line/, "l/^hot$\r" => /filter: \^hot\$/,
        "c" => /Esc goes back.*their_caller/m, "cp" => /paused/, "w" => /saved the last .* as profile.chiri/ }
        .each do |keys, answer|
        terminal.press(keys)
        terminal.await_text(answer)
      end
      terminal.press("s")
      refute_match(/warm/, terminal.await_text(/sorted by self.*q quit/m))
      terminal.press("q")
      assert_ends terminal, 0
    end
    assert_operator value_under(stacks, "their_caller", "hot"), :>, 0
  end

  def test_the_programs_end_leaves_its_output_its_status_and_the_last_table
    top do |terminal|
      write("end", "")
      assert_ends terminal, 7
      during, after = terminal.output.split(PseudoTerminal::LEAVE)
      refute_match(/program \d+/, during)
      assert_match(/program \d+\s+the program is done\s+last /, after)
    end
  end

  def test_ctrl_c_goes_to_the_program_and_restores_the_terminal
    top do |terminal|
      terminal.press("\x03")
      assert_ends terminal, 130
    end
  end

  def test_so_does_a_signal
    top do |terminal|
      Process.kill("HUP", terminal.pid)
      assert_ends terminal, 129
    end
  end

  def test_even_a_crash_restores_the_terminal
    on_terminal("prlimit", "--core=0", CHIRI, "top", "--", worker) do |terminal|
      Process.kill("ABRT", terminal.pid)
      assert_equal 134, terminal.status
      assert_predicate terminal, :restored?
      await("the recording to end") { Dir[path("chiri-*")].empty? }
    end
  end

  def test_ctrl_z_gives_the_terminal_back_and_fg_takes_it_again
    script = %("$0" top -- "$1"; echo stopped; read line; fg)
    on_terminal("sh", "-mc", script, CHIRI, worker) do |terminal|
      terminal.press("\x1a")
      terminal.await_text(/stopped/)
      assert_predicate terminal, :restored?
      terminal.press("\n")
      terminal.await_text(HOT_ROW)
      refute_predicate terminal, :restored?
      terminal.press("q")
      assert_ends terminal, 0
    end
  end

  def test_it_follows_the_terminals_size_whatever_the_terminal_is_called
    on_terminal(CHIRI, "top", "--", worker, env: { "TERM" => "no-such-terminal" }) do |terminal|
      terminal.resize(1, 1)
      terminal.resize(45, 120)
      await("the keys in the last row") { terminal.read.match?(/\e\[45(;\d+H|d)[^\n]*q quit/) }
      terminal.press("q")
      assert_ends terminal, 0
    end
  end

  def test_errors_are_shown_on_a_restored_terminal
    { %w[-- ./missing] => [127, /missing/], ["--metric", "nothing", "--", worker] => [2, /nothing/] }
      .each do |arguments, (status, message)|
      PseudoTerminal.open(CHIRI, "top", *arguments, chdir: folder) do |terminal|
        assert_equal status, terminal.status
        assert_predicate terminal, :restored?
        assert_match message, terminal.output.split(PseudoTerminal::LEAVE).last
      end
    end
  end

  def test_without_a_terminal_it_prints_plain_tables_until_nobody_reads
    IO.popen([CHIRI, "top", "--", worker, { chdir: folder, err: path("errors") }]) do |output|
      pid = Integer(output.each_line.lazy.filter_map { _1[/\Aprogram (\d+)/, 1] }.first)
      text = output.each_line.lazy.slice_before(/^last /).select { _1.join.match?(HOT_ROW) }.first(2).join
      assert_match(/^last [\d.]+ s: .* cpu \(\d+% of a core\).*self% +total% +function.*total% +line/m, text)
      refute_includes text, "\e"
      output.close
      refute_path_exists "/proc/#{pid}"
      refute_match(/cannot write/, File.read(path("errors")))
    end
  end

  def test_a_process_without_the_agent_is_sampled_from_outside_and_runs_on
    need_perf_events
    IO.popen([worker, { chdir: folder }]) do |output|
      pid = output.gets[/\d+/]
      on_terminal(CHIRI, "top", "-p", pid) do |terminal|
        terminal.press("\x03")
        assert_ends terminal, 0
        assert_match(/^last /, chiri!("top", "-d", "0.2", "-p", pid).out)
        refute_equal "Z", state_of(pid)
      end
    end
  end

  def test_bad_arguments_are_refused
    { [] => /needs a process or a command/, %w[-p 1 -- true] => /not both/, %w[-m calls -- true] => /modes that/,
      %w[-p 2147483647] => /no running process/ }.each do |arguments, message|
      run = chiri("top", *arguments)
      refute_predicate run, :success?
      assert_match message, run.err
    end
  end
end
