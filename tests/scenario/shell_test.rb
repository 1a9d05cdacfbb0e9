require "pty"
require "timeout"
require_relative "support/scenario"

class ShellTest < Scenario
  def setup = write("stacks", "main;parse;lex 600\nmain;emit;block in write_all 400\n")

  def shell(script, file = "stacks") = chiri("shell", file, stdin: script, env: { "BROWSER" => "true" })

  def names(script) = shell(script).out.lines.grep(/% .*% /).grep_v(/self%|which/).map do
                        _1.split("  ").last.strip
                      end

  def test_top_orders_by_self_or_total
    assert_equal ["lex", "block in write_all"], names("top 2\n")
    assert_equal %w[main], names("top 1 -cum")
    assert_equal %w[lex], names("\uFEFF# a comment\r  top1\r\nquit\ntop\n")
  end

  def test_filters_last_until_they_are_replaced_or_undone
    assert_equal ["block in write_all", "lex", "parse", "lex"],
                 names("focus emit\ntop 1\nfocus=parse\ntop 1\nhide lex\ntop 1\nreset\ntop 1\n")
    assert_equal ["block in write_all", "lex"], names("ignore lex\ntop 1\nignore\ntop 1\n")
  end

  def test_a_wrong_command_changes_nothing_and_ends_nothing
    script = "focus emit\nfocus (\nmetric wall\nfrobnicate\ntop (\ntop 1\n"
    assert_equal ["block in write_all"], names(script)
    run = shell(script)
    assert_equal [1, 4], [run.status, run.err.lines.size]
  end

  def test_list_disasm_and_web
    record(program("workloads/harmonic.c"))
    run = shell("list two_divisions\ndisasm two_divisions\nweb\n", "profile.chiri")
    assert run.success?, run.err
    assert_includes run.out, "1.0 / square(k)"
    assert_match(/\b(v?divsd|fdiv)\b/, run.out)
    assert_includes run.out, path("profile.html")
    assert_operator File.size(path("profile.html")), :>, 10_000
  end

  def converse(*steps)
    PTY.spawn({ "HOME" => folder, "TERM" => "xterm" }, CHIRI, "shell", "stacks",
              chdir: folder) do |screen, keys, pid|
      steps.each do |typed, awaited|
        keys.write(typed)
        seen = +""
        Timeout.timeout(60) { seen << screen.readpartial(4096) until seen.match?(awaited) }
      end
      keys.write("quit\n")
      assert_predicate Process.wait2(pid).last, :success?
    end
  end

  def test_the_prompt_completes_names_and_remembers_lines
    converse(["", /\(chiri\) /], ["pee\tblock in w\t\n", /callers.*emit.*\(chiri\) /m])
    converse(["", /\(chiri\) /], ["\e[A\e[A\n", /callers.*emit.*\(chiri\) /m])
  end
end
