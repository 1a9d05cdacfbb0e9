require_relative "support/scenario"

class CompareTest < Scenario
  def setup
    write("before", "main;steady 10000\nmain;slow 10000\nmain;old 500\n")
    write("again", "main;steady 10090\nmain;slow 9950\nmain;old 520\n")
    write("after", "main;steady 10050\nmain;slow 12550\nmain;fresh 500\n")
    write("counted", "events: Ir\nfn=main\n1 10\n")
  end

  def test_alone_it_compares_a_profile_with_the_one_that_it_replaced
    assert_match(/no profile.chiri.old to compare/, chiri("diff").err)
    write "profile.chiri.old", "main;work 100\n"
    write "profile.chiri", "main;work 900\n"
    both = chiri!("diff", "profile.chiri.old", "profile.chiri").out
    assert_equal [both] * 2, [chiri!("diff").out, chiri!("diff", "profile.chiri").out]
  end

  def test_changes_are_told_from_noise
    rows = chiri!("diff", "--json", "before", "after").json["rows"]
    assert_equal [["slow", 2550, true], ["fresh", 500, true], ["old", -500, true], ["main", 0, false],
                  ["steady", 50, false]], rows.map { _1.values_at("name", "change", "significant") }
    text = chiri!("diff", "before", "after").out
    assert_match(/\+2,550 +\+25.5% .* more +slow$/, text)
    assert_match(/~\+50 .* noise +steady$/, text)
  end

  def test_fail_above_trips_on_real_growth_only
    assert_equal 0, chiri("diff", "--fail-above", "0", "before", "again").status
    assert_equal 0, chiri("diff", "--fail-above", "13", "before", "after").status
    assert_equal 0, chiri("diff", "--fail-above", "3", "after", "before").status
    run = chiri("diff", "--fail-above", "12", "before", "after")
    assert_equal 1, run.status
    assert_includes run.err, "slow grew by 2,550"
  end

  def test_fail_above_sees_growth_that_is_spread_thin
    write("thin", (1..100).map { "f#{_1} 100\n" }.join)
    write("thicker", (1..100).map { "f#{_1} 110\n" }.join)
    assert_includes chiri("diff", "--fail-above", "5", "thin", "thicker").err, "the total grew by 1,000"
    assert_equal 0, chiri("diff", "--normalize", "--fail-above", "0", "thin", "thicker").status
  end

  def test_diff_writes_a_page
    chiri!("diff", "--html", "change.html", "before", "after")
    assert_match(/\A<!doctype html>/i, File.read(path("change.html"), 20))
  end

  def test_merge_adds_up
    chiri!("merge", "-o", "sum.chiri", "before", "again", "after")
    assert_equal({ "slow" => 32_500, "steady" => 30_140, "old" => 1020, "fresh" => 500, "main" => 0 },
                 rows("sum.chiri").transform_values { _1["self"] })
  end

  def test_metrics_that_do_not_match_are_refused_by_name
    %w[diff merge].each do |command|
      run = chiri(command, "before", "counted")
      assert_equal 1, run.status
      assert_match(/counted.*Ir/, run.err)
      assert_includes run.err, "samples"
    end
    refute_path_exists path("merged.chiri")
  end
end
