require_relative "../viewer/viewer_scenario"

# The HTML report's views and controls, on a profile whose answers are known.
class ViewerTest < ViewerScenario
  def setup
    make_profile(samples: [ran(%w[main parse lex], 0...400, labels: { op: "read" }),
                           ran(%w[main parse], 400...600, labels: { op: "read" }),
                           ran(%w[main draw draw blend], 600...900, labels: { op: "paint" }),
                           ran(%w[main draw lex], 900...1000, thread: 2)],
                 markers: [[500 * MS, "halfway"]], points: [[0, 1024, "heap"], [500 * MS, 4096, "heap"]])
    view
  end

  def test_the_flame_graph_gives_each_frame_its_share_of_the_width
    assert_equal "1.00 s", total
    assert_equal(%w[parse parse draw], [0.01, 0.59, 0.61].map { frame_at(_1, 2) })
    assert_equal(["lex", nil, "draw", "lex"], [0.39, 0.41, 0.89, 0.91].map { frame_at(_1, 3) })
    assert_equal([255, 0], [0.39, 0.41].map { color_at(_1, 3).last })
    assert_match(/\A1,000 samples at 1,000 Hz, 0.0% incomplete stacks/, text("#quality"))
  end

  def test_long_names_lose_their_templates_arguments_first
    names = { "std::map<std::string, std::vector<long>>::operator<" => "std::map<…>::operator<",
              "<alloc::vec::Vec<u8> as core::ops::Drop>::drop" => "<alloc::vec::Vec<…> as core::ops::Drop>::drop",
              "Some::Rather::Long::Namespace::Version#<=>" => "Some::Rather::Long::Namespace::Version#<=>" }
    make_profile(samples: names.keys.map { ran([_1], 0...10) })
    view
    assert_equal names.values.sort, listed("Most self").keys.sort
  end

  def test_a_click_zooms_and_the_breadcrumbs_and_back_return
    browser.click_at(FLAME, 0.8, middle_of(2))
    assert_equal %w[All main draw], crumbs
    assert_equal(%w[draw lex], [0.74, 0.76].map { frame_at(_1, 3) })
    browser.click(".crumb[title=main]")
    assert_equal "parse", frame_at(0.1, 2)
    browser.back
    assert_equal %w[All main draw], crumbs
  end

  def test_the_inverted_graph_starts_at_the_leaves
    browser.click("text=Inverted")
    assert_equal(%w[lex blend parse], [0.49, 0.79, 0.81].map { frame_at(_1, 1) })
    assert_equal(%w[parse draw], [0.39, 0.41].map { frame_at(_1, 2) })
  end

  def test_a_search_marks_its_matches_and_counts_a_stack_once
    before = [color_at(0.2, 2), color_at(0.8, 2)]
    press "/"
    browser.type("DRAW|lex")
    assert_equal "2 functions, 80.0%", text(".found")
    refute_equal before[0], color_at(0.2, 2)
    assert_equal before[1], color_at(0.8, 2)
    assert_equal %w[lex draw], functions.keys
  end

  def test_a_search_that_is_no_regular_expression_is_text
    press "/"
    browser.type("lex(")
    assert_equal "No match", text(".found")
  end

  def test_a_range_of_the_timeline_filters_every_view
    browser.drag(TIMELINE, 0.3, 0.7, 60)
    assert_equal "400 ms", total
    assert_equal(%w[parse draw], [0.74, 0.76].map { frame_at(_1, 2) })
    assert_equal({ "parse" => ["200 ms", "300 ms"], "lex" => ["100 ms", "100 ms"] },
                 functions.slice("parse", "lex"))
    pick "Metric", "samples"
    assert_equal "400", total
    assert_match(/samples is estimated from/, text(".caveat"))
    browser.click(".chip")
    assert_equal "1,000", total
  end

  def test_the_timeline_zooms_to_a_range
    browser.drag(TIMELINE, 0.5, 1, 60)
    browser.click("text=Zoom in")
    browser.drag(TIMELINE, 0.2, 0.8, 60)
    assert_equal({ "blend" => "300 ms" }, listed("Most self"))
  end

  def test_the_timeline_has_markers_memory_and_a_track_for_each_thread
    assert_equal ["Markers", "heap", "worker 1", "worker 2"], browser.texts(".titles .name")
    told = [[0.5, 12], [0.25, 36], [0.75, 36]].map { browser.hover(TIMELINE, *_1) || text(".tooltip .line") }
    assert_equal ["halfway, at 500.0 ms", "1.00 KiB", "4.00 KiB"], told
    assert_equal([0, 255], [0.85, 0.95].map { browser.pixel(TIMELINE, _1, 84).last })
  end

  def test_the_function_table_sorts_and_counts_recursion_once
    assert_equal [["lex", "500 ms", "500 ms"], ["blend", "300 ms", "300 ms"], ["parse", "200 ms", "600 ms"],
                  ["main", "–", "1.00 s"], ["draw", "–", "400 ms"]], functions.map(&:flatten)
    browser.click("#functions .head >> text=Total")
    assert_equal %w[main parse lex draw blend], functions.keys
    2.times { browser.click("#functions .head >> text=Function") }
    assert_equal %w[parse main lex draw blend], functions.keys
  end

  def test_a_function_has_its_callers_and_callees
    select_function "draw"
    assert_equal({ "main" => "400 ms", "draw" => "300 ms" }, listed("Callers"))
    assert_equal({ "draw" => "300 ms", "blend" => "300 ms", "lex" => "100 ms" }, listed("Callees"))
    assert_equal({ "paint" => "300 ms" }, listed("By op"))
  end

  def test_the_call_tree_folds_by_keyboard
    names = -> { table("tree").map { [_1.last, _1.first] } }
    press "3"
    assert_equal %w[main parse lex draw draw blend lex], names.call.map(&:first)
    press "ArrowDown", "ArrowDown", "ArrowLeft", "ArrowDown", "Enter"
    assert_equal [["main", "1.00 s"], ["parse", "600 ms"], ["draw", "400 ms"]], names.call
    press "i", "ArrowDown", "ArrowRight"
    assert_equal [["lex", "500 ms"], ["parse", "400 ms"], ["draw", "100 ms"]], names.call.first(3)
  end

  def test_the_pickers_filter_by_thread_and_label
    pick "Thread", "worker 2"
    assert_equal "100 ms", total
    pick "Label", "read"
    assert_equal "Nothing to show", text(".placeholder h2")
    pick "Thread", "All threads"
    assert_equal "600 ms", total
  end

  def test_focus_ignore_and_hide_act_on_the_selected_function
    select_function "lex"
    press "f"
    assert_equal ["50.0% of the profile"], browser.texts(".filters > span")
    press "h"
    assert_equal({ "parse" => "400 ms", "draw" => "100 ms" }, listed("Most self"))
    select_function "parse"
    press "x"
    assert_equal "100 ms", total
  end

  def test_the_keyboard_alone_zooms_and_selects_a_range
    press "ArrowDown", "ArrowDown", "ArrowRight", "Enter"
    assert_equal %w[All main draw], crumbs
    press "Backspace"
    assert_equal %w[All main], crumbs
    press "Escape", "r", "ArrowRight", "Shift+ArrowRight"
    assert_equal [["All"], "120 ms"], [crumbs, total]
    press "?"
    assert_includes browser.texts("dialog dd"), "Invert the stacks"
    press "Escape"
    assert_equal "120 ms", total
  end

  def test_the_url_brings_the_state_back
    browser.drag(TIMELINE, 0.3, 0.7, 60)
    pick "Metric", "samples"
    press "/"
    browser.type("p&a=r#")
    browser.click_at(FLAME, 0.1, middle_of(2))
    browser.open(path("page.html"), browser.evaluate("location.hash"))
    assert_equal [%w[All main parse], "300 · 75.0%"], [crumbs, text(".crumbs .aside")]
    assert_equal "p&a=r#", browser.evaluate("document.querySelector('input').value")
  end

  def test_a_url_from_another_profile_is_harmless
    browser.open(path("page.html"),
                 "#tab=x&metric=y&zoom=99,x&selected=1e9&thread=7&labels=40&range=5,1&hide=-3&sort=z")
    assert_equal [["All"], "1.00 s"], [crumbs, total]
  end

  def test_the_theme_follows_the_system_until_it_is_chosen
    background = -> { browser.evaluate("getComputedStyle(document.body).backgroundColor")[/\d+/].to_i }
    browser.prefer("dark")
    assert_operator background.call, :<, 50
    press "t"
    assert_equal 255, background.call
  ensure
    browser.prefer("light")
  end
end
