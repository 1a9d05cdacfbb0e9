require_relative "../viewer/viewer_scenario"

# The differential flame graph.
class ViewerDiffTest < ViewerScenario
  def setup
    write("before.txt", "main;grows 1000\nmain;shrinks 2000\nmain;same 999\nmain;gone 500\nmain;one 1\n")
    write("after.txt", "main;one 1\nmain;new 400\nmain;same 1019\nmain;shrinks 580\nmain;grows 3500\n")
  end

  def compare(*flags)
    chiri!("diff", "--html", "page.html", *flags, "before.txt", "after.txt")
    browser.open(path("page.html"))
  end

  def hue_at(share)
    red, _, blue = color_at(share, 2)
    { 1 => :red, 0 => :grey, -1 => :blue }[((red - blue) / 30.0).truncate <=> 0]
  end

  # The change of self, and self before and after, by name.
  def changes
    press "2"
    table("functions").to_h { [_1.last, _1.first(3)] }
  end

  def test_growth_is_red_shrinking_blue_and_noise_grey
    compare
    shares = [0.2, 0.6, 0.8, 0.93, 0.98]
    assert_equal({ "grows" => :red, "shrinks" => :blue, "same" => :grey, "gone" => :blue, "new" => :red },
                 shares.to_h { [frame_at(_1, 2), hue_at(_1)] })
  end

  def test_widths_can_be_those_of_either_run
    compare
    browser.click(".segments >> text=Before")
    assert_equal(%w[shrinks grows], [0.44, 0.45].map { frame_at(_1, 2) })
    browser.click(".segments >> text=After")
    assert_equal(%w[grows same], [0.63, 0.64].map { frame_at(_1, 2) })
  end

  def test_the_table_ranks_changes_and_marks_noise
    compare
    assert_equal [%w[grows +2,500 1,000 3,500], %w[shrinks −1,420 2,000 580], %w[gone −500 500 –],
                  %w[new +400 – 400], ["same", "~ +20", "999", "1,019"]], changes.first(5).map(&:flatten)
  end

  def test_normalizing_scales_the_earlier_run
    write("after.txt", "main;grows 2000\nmain;shrinks 4000\nmain;same 1998\nmain;gone 1000\nmain;one 2\n")
    compare("--normalize")
    assert_equal ["0"], changes.values.map(&:first).uniq
  end

  # The noise of a caller that takes a hidden callee's heavy samples is that of those samples.
  def test_verdicts_are_the_commands_whichever_frames_are_hidden
    write_runs
    { [] => -> {}, %w[--frames ruby] => -> { pick "Frames", "Ruby frames" }, %w[--normalize] => -> {},
      %w[--hide ^m9$] => -> { select_function("m9") || press("h") },
      %w[--hide leaf] => -> { select_function("leaf") || press("h") } }.each do |flags, choose|
      expected = chiri!("diff", "--json", *flags, "before.txt", "after.txt").json["rows"].to_h do |row|
        [row["name"], [row, row["total"]].map { _1["significant"] }]
      end
      compare(*flags)
      assert_equal expected, verdicts, flags.inspect
      compare(*flags & ["--normalize"])
      choose.call
      assert_equal expected, verdicts, "#{flags} in the page"
    end
  end

  def write_runs
    { "before.txt" => 0, "after.txt" => 5 }.each do |name, growth|
      samples = (1..16).flat_map do |i|
        [{ stack: ["vm", "m#{i}"], values: [50, 50] },
         { stack: ["vm", "m#{i}", "leaf"], values: [(100 + (i * growth)) * 1000, 100 + (i * growth)] }]
      end
      make_profile(name, samples:, functions: { vm: PLUMBING, **(1..16).to_h { ["m#{_1}", RUBY] } })
    end
  end

  # Whether self and total changed beyond noise, by name.
  def verdicts
    press "2"
    table("functions").to_h { |row| [row.last, row.values_at(0, 3).map { _1.match?(/\A[+−]/) }] }
  end

  def test_metrics_are_matched_by_name
    make_profile("before.txt", metrics: [%w[a count], %w[b count]],
                               samples: [{ stack: %w[f], values: [1, 20] }])
    make_profile("after.txt", metrics: [%w[c count], %w[b count]],
                              samples: [{ stack: %w[f], values: [3, 40] }])
    compare("--metric", "b")
    assert_equal [%w[20 40], []], [changes["f"].last(2), browser.texts("select")]
  end
end
