# Each export, as a reader that is not chiri sees it.
require "csv"
require "pty"
require "rexml/document"
require_relative "support/formats"

class ExportTest < Scenario
  include Formats

  STACKS = "main;parse;lex 50\nmain;parse 20\nmain;walk;walk;walk 25\nmain;walk;lex 5\n".freeze
  SELF = { "lex" => 55, "parse" => 20, "walk" => 25 }.freeze
  TOTAL = { "main" => 100, "parse" => 70, "lex" => 55, "walk" => 30 }.freeze
  ODD_NAMES = ["</script><b>", "=cmd()", "\e[31mred", "two\nlines", "a;b", "say \"hi\", \\N &amp;", "日本語",
               "# hash", "block in <main>", "(7) seven"].freeze
  SHOWN_NAMES = ODD_NAMES.map { |name| name.gsub(/[\e\n]/) { format("\\x%02x", _1.ord) } }.freeze

  def setup = write("stacks.txt", STACKS)

  def export(format, *flags, from: "stacks.txt")
    chiri!("export", "-f", format, "-o", "out", *flags, from)
    File.read(path("out"), encoding: "UTF-8")
  end

  def speedscope(frames, profiles) = JSON.generate(shared: { frames: }, profiles:)

  def odd_profile
    samples = ODD_NAMES.each_index.map { [_1] }
    write("odd.json", speedscope(ODD_NAMES.map { { name: _1 } },
                                 [{ type: "sampled", unit: "none", samples:, weights: samples.map { 1 } }]))
  end

  def timed_profile
    frames = [{ name: "main", file: "m.c", line: 3 }, { name: "work", file: "w.rb", line: 9 }]
    thread = { type: "sampled", unit: "milliseconds" }
    write("timed.json", speedscope(frames, [
                                     thread.merge(name: "one", samples: [[0, 1], [0], [0, 1]],
                                                  weights: [2, 3, 4]),
                                     thread.merge(name: "two", samples: [[1]], weights: [1.5])
                                   ]))
  end

  def test_folded_merges_equal_stacks_and_appends_lines_on_request
    assert_equal "main 3000000\nmain;work 6000000\nwork 1500000\n", export("folded", from: timed_profile)
    assert_equal "main:3 3000000\nmain:3;work:9 6000000\nwork:9 1500000\n",
                 export("folded", "--lines", from: timed_profile)
  end

  def test_folded_keeps_each_odd_name_one_frame_on_one_line
    expected = SHOWN_NAMES.map { "#{_1.gsub(";") { "\\x3b" }.sub(/\A#/) { "\\x23" }} 1" }
    assert_equal expected.sort, export("folded", from: odd_profile).lines(chomp: true).sort
  end

  def test_go_reads_pprof
    export("pprof")
    assert_equal [100, TOTAL.to_h { |name, sum| [name, [SELF.fetch(name, 0), sum]] }], go_pprof("out")
    export("pprof", from: odd_profile)
    assert_equal SHOWN_NAMES.sort, go_pprof("out").last.keys.sort
  end

  def test_pprof_has_threads_as_labels
    export("pprof", from: timed_profile)
    assert_equal({ "work" => [1_500_000, 1_500_000] },
                 go_pprof("out", "-unit=ns", "-tagfocus=thread_name=two").last)
  end

  def test_a_recording_has_the_same_costs_in_go_and_callgrind_annotate
    record(known_counts, 30_000_000, flags: ["-q"])
    expected = selves
    export("pprof", from: "profile.chiri")
    whole, functions = go_pprof("out", "-unit=ns")
    assert_equal [total, expected], [whole, functions.transform_values(&:first).reject { _2.zero? }]
    assert_equal total("--metric", "samples"), go_pprof("out", "-sample_index=samples").first
    export("callgrind", from: "profile.chiri")
    whole, functions = callgrind_annotate("out")
    assert_equal [total, *expected.values_at("heavy", "light")],
                 [whole, *functions.values_at("heavy", "light")]
    assert_equal selves("--by", "line"), selves("--by", "line", "out")
  end

  def test_callgrind_annotate_reads_callgrind
    export("callgrind")
    assert_equal [100, SELF], callgrind_annotate("out")
    assert_equal TOTAL.except("walk"), callgrind_annotate("out", "--inclusive=yes").last.except("walk")
    refute_includes metrics("out").keys, "calls"
  end

  def test_callgrind_keeps_counted_calls
    write("calls.out", "events: Ir\nfn=main\n4 10\ncfn=work\ncalls=7 20\n5 90\nfn=work\n21 90\n")
    assert_match(/^calls=7 \d+\n5 90$/, export("callgrind", from: "calls.out"))
    assert_match(/\?\?\?:work \(7x\)/,
                 execute!("callgrind_annotate", "--tree=calling", "--auto=no", "out").out)
  end

  def test_speedscope_follows_its_schema_and_the_order_of_time
    file = JSON.parse(export("speedscope", from: timed_profile))
    check = File.join(ROOT, "tests/formats/check_speedscope.mjs")
    execute!("node", check, "out")
    refute execute("node", check, timed_profile).success?
    names = file["shared"]["frames"].map { _1["name"] }
    one, two = file["profiles"]
    assert_equal([%w[main work], %w[main], %w[main work]], one["samples"].map { names.values_at(*_1) })
    assert_equal [[2 * MS, 3 * MS, 4 * MS], [1.5 * MS], "nanoseconds"],
                 [one["weights"], two["weights"], two["unit"]]
  end

  def firefox_stack(thread, index)
    return [] unless index

    function = thread["frameTable"]["func"][thread["stackTable"]["frame"][index]]
    [*firefox_stack(thread, thread["stackTable"]["prefix"][index]),
     thread["stringArray"][thread["funcTable"]["name"][function]]]
  end

  def test_firefox_has_a_timeline_and_categories_in_whole_tables
    file = JSON.parse(export("firefox", from: timed_profile))
    thread = file["threads"].first
    thread.values.grep(Hash).each do |table|
      table.values.grep(Array).each { assert_equal table["length"], _1.size }
    end
    assert_equal [[0, 2, 5], [2, 3, 4], "tracing-ms"],
                 thread["samples"].values_at("time", "weight", "weightType")
    stacks = thread["samples"]["stack"]
    assert_equal([%w[main work], %w[main], %w[main work]], stacks.map { firefox_stack(thread, _1) })
    assert_equal "Ruby interpreted",
                 file["meta"]["categories"][thread["stackTable"]["category"][stacks[0]]]["name"]
  end

  def svg_boxes(text)
    REXML::Document.new(text).root.get_elements("g").map do |box|
      [box.elements["title"].text, *%w[x y width].map { Float(box.elements["rect"].attributes[_1]) }]
    end
  end

  def test_svg_boxes_are_as_wide_as_their_share_and_stand_on_their_callers
    boxes = svg_boxes(export("svg")).to_h { [_1.first, _1.drop(1)] }
    all, parse, lex = boxes.values_at("all (100, 100.00%)", "parse (70, 70.00%)", "lex (50, 50.00%)")
    assert_in_delta 0.7, parse[2] / all[2], 0.002
    assert_in_delta 0.5, lex[2] / all[2], 0.002
    assert_equal parse[0], lex[0]
    assert_operator lex[1], :<, parse[1]
  end

  def test_svg_keeps_names_as_text
    names = svg_boxes(export("svg", from: odd_profile)).map { _1.first.delete_suffix(" (1, 10.00%)") }
    assert_equal SHOWN_NAMES.sort, names.drop(1).sort
  end

  def test_graphviz_reads_dot
    export("dot")
    graph = execute!("dot", "-Tjson0", "out").json
    names = graph["objects"].map { _1["label"].split("\\n").first }
    assert_equal(TOTAL.to_h { |name, sum| [name, "self #{SELF.fetch(name, 0)}, total #{sum}"] },
                 names.zip(graph["objects"].map { _1["tooltip"] }).to_h)
    calls = graph["edges"].to_h { [names.values_at(_1["tail"], _1["head"]).join(">"), Integer(_1["label"])] }
    assert_equal({ "main>parse" => 70, "parse>lex" => 50, "main>walk" => 30, "walk>walk" => 25,
                   "walk>lex" => 5 }, calls)
  end

  def test_graphviz_draws_names_as_text
    export("dot", from: odd_profile)
    texts = execute!("dot", "-Tjson", "out").json["objects"].map do |node|
      node["_ldraw_"].filter_map do
        _1["text"]
      end
    end
    assert_equal SHOWN_NAMES.sort, texts.map(&:first).sort
  end

  def test_csv_has_the_flat_report_and_no_formulas
    table = CSV.parse(export("csv"), headers: true, converters: :integer)
    assert_equal(TOTAL.to_h { |name, sum| [name, [SELF.fetch(name, 0), sum]] },
                 table.to_h { [_1["function"], _1.values_at("self", "total")] })
    assert_equal SHOWN_NAMES.map { _1.sub(/\A=/, "'=") }.sort,
                 CSV.parse(export("csv", from: odd_profile), headers: true)["function"].sort
  end

  def test_html_is_the_page_of_chiri_view
    assert_equal chiri!("view", "-o", "-", "--focus", "walk", "stacks.txt").out,
                 export("html", "--focus", "walk")
  end

  def test_filters_apply
    assert_equal "main;lex 5\n", export("folded", "--focus", "walk", "--focus", "lex", "--hide", "walk")
  end

  def test_wrong_calls_name_the_fix_and_harm_nothing
    { [] => /-f FORMAT.*folded.*html/, %w[-f pdf] => /"pdf".*svg/, %w[-f svg --metric cpu] => /samples/,
      %w[-f svg -o stacks.txt] => /profile itself/ }.each do |flags, message|
      run = chiri("export", *flags, "stacks.txt")
      assert_equal 2, run.status
      assert_match message, run.err
    end
    assert_equal STACKS, File.read(path("stacks.txt"))
  end

  def test_pprof_is_not_written_to_a_terminal
    PTY.spawn(CHIRI, "export", "-f", "pprof", path("stacks.txt")) do |terminal, _, pid|
      assert_match(/give -o OUT/, terminal.gets)
      assert_equal 2, Process.wait2(pid).last.exitstatus
    end
  end
end
