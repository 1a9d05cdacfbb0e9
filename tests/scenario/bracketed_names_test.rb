require_relative "support/scenario"

# A name such as [idle] is text in a filter, and never a class of characters.
class BracketedNamesTest < Scenario
  def setup
    write("profile.chiri", "main;decode 100\nmain;decode;[kernel] 20\nmain;[gc] 3\nmain;[JIT stub] 4000\n")
  end

  def total(*flags) = chiri!("report", "--json", *flags).json["total"]

  def test_a_name_that_the_profile_lacks_matches_nothing
    ["[idle]", "[waiting for I/O]", "[no source: libc.so.6]", "(?i)[IDLE]", "Array#[]"].each do |name|
      assert_equal [4123, 0], [total("--ignore", name), total("--focus", name)], name
    end
    assert_equal 100, rows("--hide", "[idle]")["decode"]["self"]
    assert_match(/no function .* matches/, chiri("report", "--peek", "[idle]").err)
  end

  def test_names_are_text_inside_a_longer_pattern
    assert_equal 23, total("--focus", "[kernel]|[gc]|[idle]")
    assert_equal 4003, total("--focus", "^([gc]|[JIT stub])$")
    assert_equal 20, total("--focus", "Array#[]|[kernel]")
  end

  def test_classes_of_characters_still_work
    ["^[de]e", "[a-e]code", "^d[]e]c", "[[:lower:]]code"].each { assert_equal 120, total("--focus", _1), _1 }
  end

  def test_a_name_that_only_one_side_of_a_diff_has
    write("other", "main;decode 100\n")
    diff = chiri!("diff", "--json", "--ignore", "[kernel]", "other", "profile.chiri").json
    assert_equal [100, 4103], diff.values_at("before", "after")
  end

  def test_threads_and_the_shell_agree
    write("script.txt", "worker 7 1.000001: 1 cycles:\n\t1 main (/bin/app)\n\n")
    assert_equal [1, 0], ["wor", "[unknown]"].map { total("--thread", _1, "script.txt") }
    assert_match(/4,123/, chiri!("shell", stdin: "ignore [idle]\ntop\n").out)
  end
end
