require "pty"
require_relative "support/scenario"

class ReportTest < Scenario
  PROFILE = <<~FOLDED.freeze
    main;parse;lex 500
    main;parse;parse;lex 100
    main;parse 50
    main;emit;lex 150
    main;emit;write 200
  FOLDED

  def setup = chiri!("merge", "-o", "profile.chiri", write("first.folded", PROFILE))

  def costs(*flags) = rows(*flags).transform_values { _1.values_at("self", "total") }

  def table(*flags, **options) = chiri!("report", *flags, **options).out.lines(chomp: true).drop(3)

  def on_terminal(*arguments, env: {})
    PTY.open do |terminal, device|
      pid = spawn({ "TERM" => "xterm", "NO_COLOR" => nil }.merge(env), CHIRI, *arguments, out: device,
                                                                                          chdir: folder)
      Process.wait(pid)
      terminal.readpartial(65_536)
    end
  end

  def test_json_keeps_the_contract_and_counts_recursion_once
    report = chiri!("report", "--json").json
    assert_equal ["samples", "count", 1000], report.values_at("metric", "unit", "total")
    assert_equal({ "lex" => [750, 750], "write" => [200, 200], "parse" => [50, 650], "main" => [0, 1000],
                   "emit" => [0, 350] }.to_a, costs.to_a)
    assert_equal [["samples", "count", 1000]],
                 chiri!("info", "--json").json["metrics"].map { _1.values_at("name", "unit", "total") }
  end

  def test_the_table_has_self_a_running_sum_and_total
    assert_equal [%w[750 75.0% 75.0% 750 75.0% lex], %w[200 20.0% 95.0% 200 20.0% write],
                  %w[50 5.0% 100.0% 650 65.0% parse]], table("--limit", "3").first(3).map(&:split)
    assert_equal %w[main lex], table("--sort", "total").first(2).map { _1.split.last }
  end

  def test_filters
    assert_equal [150, 150], costs("--focus", "emit")["lex"]
    assert_equal [600, 600], costs("--ignore", "emit")["lex"]
    assert_equal [650, 650], costs("--hide", "lex")["parse"]
    assert_equal %w[lex emit main], costs("--focus", "emit", "--focus", "lex").keys
    assert_includes chiri!("report", "--focus", "emit").out, "350, which is 35.0% of the 1,000"
    assert_includes chiri!("report", "--focus", "absent").err, "no sample passes"
  end

  def test_the_tree_of_callees
    assert_equal <<~TEXT.lines(chomp: true), table("--tree", env: { "LC_ALL" => "C" })
      1,000  100.0%         main
        650   65.0%   5.0%  + parse
        500   50.0%  50.0%  | + lex
        100   10.0%         | ` parse (recursive)
        100   10.0%  10.0%  |    lex
        350   35.0%         ` emit
        200   20.0%  20.0%    + write
        150   15.0%  15.0%    ` lex
    TEXT
    assert_equal %w[main parse lex emit], table("--tree", "--limit", "4").map { _1.split.last }
  end

  def test_the_tree_of_callers
    nodes = chiri!("report", "--callers", "--json").json["rows"].map do
      _1.values_at("depth", "name", "total")
    end
    assert_equal [[0, "lex", 750], [1, "parse", 600], [2, "main", 500], [2, "parse", 100], [3, "main", 100],
                  [1, "emit", 150], [2, "main", 150], [0, "write", 200]], nodes.first(8)
  end

  def test_a_chain_of_callers_that_is_cut_says_so
    file = write("deep.folded", "#{(1..300).map { "f#{_1}" }.join(";")} 1\n")
    assert_equal ["f45", "[frames omitted]"], rows("--callers", file).keys.last(2)
  end

  def test_peek_gives_callers_and_callees
    row = rows("--peek", "^parse$").fetch("parse")
    assert_equal [["main", 650], ["parse", 100]], row["callers"].map { _1.values_at("name", "total") }
    assert_equal [["lex", 600], ["parse", 100]], row["callees"].map { _1.values_at("name", "total") }
  end

  def test_reports_are_short_and_fit_the_terminal
    deep = (1..5000).map { "frame_#{_1}_#{"x" * 90}" }.join(";")
    file = write("big.folded", "#{deep} 5000\n#{(1..500).map { "main;f#{_1} #{_1 % 20}\n" }.join}")
    [[], ["--tree"], ["--callers"], ["--peek", "main"]].each do |flags|
      lines = chiri!("report", *flags, file, env: { "COLUMNS" => "60" }).out.lines(chomp: true)
      assert_includes 5..65, lines.size, flags
      assert_operator lines.map(&:size).max, :<=, 60, flags
    end
  end

  def test_colour_is_for_terminals_and_not_under_no_color
    assert_includes on_terminal("report"), "\e["
    refute_includes on_terminal("report", env: { "NO_COLOR" => "1" }), "\e"
    refute_includes chiri!("report").out, "\e"
  end

  def test_names_stay_text
    file = write("odd.folded", "main;\e[2Jwipe\xff 3\n".b)
    [["report"], ["report", "--tree"], ["report", "--peek", "main"], ["diff", file]].each do |command|
      assert_includes chiri!(*command, file).out, '\x1b[2Jwipe\xff'
    end
    assert_equal "\e[2Jwipe\\xff", rows(file).keys.first
  end

  def test_a_wrong_call_names_its_fix
    fixes = { %w[--by colour] => "label:NAME", %w[--metric wall] => "choose one of: samples",
              %w[--focus (] => "put \\", %w[--tree --callers] => "choose one", %w[--label op] => "NAME=REGEX",
              %w[--limit -1] => "whole number", %w[--frames java] => "native" }
    fixes.each do |flags, fix|
      run = chiri("report", *flags)
      assert_equal [2, ""], [run.status, run.out], flags
      assert_includes run.err, fix
    end
  end

  def test_a_cut_file_gives_what_it_can_and_says_so
    chiri!("merge", "-o", "long.chiri", write("long.folded", (1..3000).map { "main;f#{_1 * 7919} 1\n" }.join))
    bytes = File.binread(path("long.chiri"))
    run = chiri!("report", "--json", write("cut.chiri", bytes[0, bytes.size / 2]))
    assert_includes 500..2999, run.json["total"]
    assert_match(/cut.chiri: the file ends early, at byte [\d,]+: showing the [\d,]+ samples before/, run.err)
    run = chiri("report", write("stump.chiri", bytes[0, 20]))
    assert_equal 1, run.status
    assert_includes run.err, "ends early, at byte 20"
  end

  def test_a_profile_of_calls_without_stacks_gets_none_invented
    file = write("callgrind.out", <<~TEXT)
      events: Ir
      fn=main
      1 10
      cfn=work
      calls=3 1
      1 90
      fn=work
      1 30
      cfn=leaf
      calls=6 1
      1 60
      fn=leaf
      1 60
    TEXT
    assert_equal({ "leaf" => [60, 60], "work" => [30, 90], "main" => [10, 100] }, costs(file))
    assert_equal [["main", 90, 3]], rows("--peek", "work", file)["work"]["callers"].map {
                                      _1.values_at("name", "total", "calls")
                                    }
    assert_equal [0, 1], chiri!("report", "--tree", "--json", file).json["rows"].map { _1["depth"] }.uniq
    assert_includes chiri("report", "--focus", "work", file).err, "needs whole stacks"
  end

  def test_a_recording_is_summed_up_and_reported_by_every_key
    summary = record(program("workloads/harmonic.c")).err
    assert_match(/wall, .* user, .* system\n.*peak resident.*\n.*samples at [\d,]+ Hz, 0 lost/, summary)
    assert_match(/% +two_divisions +harmonic\n/, summary)
    assert_includes summary, "chiri report --tree\n"
    total = chiri!("report", "--json").json["total"]
    task = /\Aharmonic \(\d+\)\z/
    tops = { "line" => /harmonic\.c:\d+\z/, "file" => /harmonic\.c\z/, "module" => /\Aharmonic\z/,
             "thread" => task, "process" => task, "category" => /native/ }
    tops.each do |key, top|
      assert_match top, rows("--by", key).keys.first
      assert_equal total, rows("--by", key).values.sum { _1["self"] }
    end
  end
end
