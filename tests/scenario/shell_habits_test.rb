# The commands that pprof's users type.
require_relative "support/scenario"

class ShellHabitsTest < Scenario
  def setup
    samples = [[%w[main parse lex], 50, "read"], [%w[main parse std::sort], 30, "read"], [%w[main draw], 20, "paint"]]
              .map { |stack, value, op| { stack:, values: [value, value * 1024], labels: { op: } } }
    spec = { metrics: [%w[alloc_count count], %w[alloc_bytes bytes]], samples: }
    execute!(File.join(BUILD, "make_profile"), "profile.chiri", stdin: JSON.generate(spec))
  end

  def shell(*lines) = chiri!("shell", stdin: lines.join("\n")).out
  def selves(*lines) = shell(*lines).scan(/^ *([1-9][\d.]*(?: KiB)?) .*%  +(\S+)$/).to_h(&:reverse)

  def test_top_focuses_and_ignores_for_one_command
    assert_equal({ "lex" => "50" }, selves("top 1 parse"))
    assert_equal({ "std::sort" => "30" }, selves("top parse -lex"))
    assert_equal shell("top parse") + shell("top"), shell("top parse", "top")
  end

  def test_sample_index_takes_names_numbers_and_pprofs_names
    bytes = shell("metric alloc_bytes", "top")
    %w[alloc_bytes 1 alloc_space].each { assert_equal bytes, shell("sample_index=#{_1}", "top") }
    refute_equal shell("top"), shell("sample_index=1", "top")
    assert_match(/alloc_count, alloc_bytes/, chiri("shell", stdin: "sample_index=7").err)
  end

  def test_traces_gives_whole_stacks_from_the_leaf
    assert_equal ["label op=read", "50 lex", "parse", "main", "", "2 more; traces 0 shows all"],
                 shell("traces 1").lines.map { _1.split.join(" ") }
    assert_equal %w[label op=paint 20 draw main], shell("traces draw").split
  end

  def test_tags_gives_each_labels_values
    assert_equal({ "read" => "80", "paint" => "20" }, selves("tags"))
    assert_match(/choose one of: op/, chiri("shell", stdin: "tags route").err)
    assert_match(/Chiri.label/, chiri("shell", write("plain", "main 1\n"), stdin: "tags").err)
  end

  def test_list_takes_a_regular_expression
    assert_equal %w[lex draw], shell("list ^(draw|le)").scan(/^(lex|draw|parse|main)\b/).flatten
    assert_match(/nearest names are:\n *parse/, chiri("shell", stdin: "list parze").err)
  end

  def test_own_goes_on_and_off
    assert_includes shell("own", "top"), "in std::sort"
    assert_equal shell("top"), shell("own", "own off", "top")
  end
end
