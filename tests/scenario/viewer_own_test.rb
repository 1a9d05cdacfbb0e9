require_relative "../viewer/viewer_scenario"

# The program's own code in the HTML report.
class ViewerOwnTest < ViewerScenario
  def setup
    library = { file: "/usr/include/c++/12/vector" }
    make_profile(functions: { "main" => { file: "/app/a.cc" }, "fill" => { file: "/app/a.cc" },
                              "std::vector::push_back" => library, "std::copy" => library },
                 samples: [ran(["_start", "main", ["fill", 7], "std::vector::push_back", "std::copy"], 0...600),
                           ran(["_start", "main", ["fill", 7], "std::vector::push_back"], 600...700),
                           ran(["_start", "main", ["fill", 8]], 700...900),
                           ran(%w[start_thread std::copy], 900...1000)])
    view
  end

  def test_own_code_takes_the_cost_of_what_it_called
    pick "Frames", "Own code"
    assert_equal({ "fill" => "900 ms", "[outside own code]" => "100 ms" }, listed("Most self"))
    select_function "fill"
    assert_equal({ "a.cc:7, in std::vector::push_back" => "700 ms" }, listed("Calls out of own code"))
  end

  def test_the_tree_begins_at_main
    browser.click("[data-tab=tree]")
    assert_equal ["main", "fill", "std::vector::push_back", "std::copy", "std::copy"],
                 browser.texts("#tree .rows .name[title]")
  end

  def test_a_required_file_has_its_name
    make_profile(functions: { "<top (required)>" => { **RUBY, file: "/app/lib/shop.rb" } },
                 samples: [ran(["<top (required)>"], 0...100)])
    view
    assert_equal({ "<top (required)> shop.rb" => "100 ms" }, listed("Most self"))
  end

  def test_weblist_opens_at_the_function
    chiri!("shell", stdin: "weblist ^fi\n", env: { "BROWSER" => "true" })
    browser.open(path("profile.html"), "")
    assert_equal %w[Source fill], [text("[aria-selected=true]"), text("#details h2")]
  end
end
