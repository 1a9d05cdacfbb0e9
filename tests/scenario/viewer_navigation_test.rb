require_relative "../viewer/viewer_scenario"

# Getting about the page: from C to Ruby, with Back, by keyboard, and on a phone.
class ViewerNavigationTest < ViewerScenario
  LINES = "Ruby lines that lead to it".freeze

  def setup
    file = write("app.rb", "def render\n#{"  idle\n" * 200}  head\n  body\nend\ndef each_row = yield\n")
    functions = { render: { **RUBY, file: }, each_row: { **RUBY, file: }, vm_exec: PLUMBING, "[gc]": { kind: 4 },
                  "Integer#times": { **RUBY, file: "<internal:numeric>" }, "String#*": RUBY }
    make_profile(functions:, samples: [
                   ran(["vm_exec", ["render", 2]], 0...500),
                   ran(["vm_exec", ["render", 202], ["Integer#times", 9], "String#*", "memcpy"], 500...600),
                   ran(["vm_exec", ["render", 203], "memcpy", "memcpy"], 600...900, thread: 2),
                   ran(["vm_exec", ["render", 203], "vm_exec", ["each_row", 205], "memcpy"], 900...950),
                   ran(["vm_exec", ["render", 203], "[gc]"], 950...1000)
                 ])
    view
  end

  def teardown
    browser.resize
    super
  end

  def test_a_c_function_has_the_ruby_lines_that_peek_gives
    select_function "memcpy"
    assert_equal({ "app.rb:203 render" => "300 ms", "app.rb:202 render" => "100 ms",
                   "app.rb:205 each_row" => "50.0 ms" }, listed(LINES))
    peeked = chiri!("report", "--json", "--peek", "memcpy").json["rows"].first["ruby_lines"]
    assert_equal([300, 100, 50], peeked.map { _1["total"] / MS })
    pick "Thread", "worker 2"
    assert_equal ["app.rb:203 render"], listed(LINES).keys
  end

  def test_each_ruby_line_opens_its_source
    { 202 => "  head", 203 => "  body" }.each do |line, source|
      select_function "memcpy"
      browser.click("#details .entry[title*='app.rb:#{line} ']")
      assert_equal [[line.to_s, source]], browser.cells("#listing [aria-selected=true]").map { _1.last(2) }
      assert_equal "listing", focused
    end
  end

  def test_a_function_whose_frames_are_hidden_keeps_its_numbers
    { "memcpy" => ["Ruby frames", "450 ms"], "render" => ["Native frames", "1.00 s"] }.each do |name, (frames, total)|
      select_function name
      pick "Frames", frames
      assert_equal total, text("#details .figures .strong")
      refute_empty listed(name == "memcpy" ? LINES : "Callees")
      browser.click("#details .hidden-frames button")
      assert_includes functions, name
    end
  end

  def test_bracketed_names_are_text_in_the_search
    found = ["[gc]", "[kernel]", "[kernel]|[gc]", "^[mv][em]"].map do |search|
      press "/"
      browser.type(search)
      text(".found").tap { press "Escape" }
    end
    assert_equal ["1 function, 5.0%", "No match", "1 function, 5.0%", "1 function, 45.0%"], found
  end

  def test_back_undoes_each_filter_that_a_key_set
    states = [%w[r ArrowRight], %w[ArrowRight], %w[ArrowDown], %w[/ m e m], %w[Escape], %w[a], %w[2],
              %w[ArrowDown ArrowDown], %w[x]].map { |keys| state.tap { press(*keys) } }
    assert_equal states.uniq.size + 1, states.size
    states.reverse_each do |expected|
      browser.back
      assert_equal expected, state
    end
  end

  # The page's delayed save of its address may come at any moment, so Back must have taken effect at once.
  def test_back_cannot_be_overwritten_by_a_delayed_save
    press "2", "ArrowDown"
    before = state
    press "x"
    browser.evaluate("((u) => addEventListener('popstate', () => history.replaceState(null, '', u)))(location.href)")
    browser.back
    assert_equal before, state
  end

  def test_the_focus_stays_in_the_view_after_enter
    press "2", "ArrowDown", "Enter"
    assert_equal "listing", focused
    browser.back
    assert_equal "functions", focused
    press "ArrowDown", "Enter"
    assert_equal ["No source lines", "stage"], [text(".placeholder h2"), focused]
    press "2", "f"
    browser.evaluate("document.querySelector('.chip').focus()")
    press "Enter"
    assert_equal "functions", focused
  end

  def test_a_phone_shows_the_names_in_every_table
    browser.resize(390, 800)
    { "2" => "#functions .name", "3" => "#tree .name[title]", "4" => "#listing .cell:last-child" }.each do |key, names|
      press key
      assert_on_screen names
    end
    chiri!("diff", "--html", "page.html", "profile.chiri", "profile.chiri")
    browser.open(path("page.html"), "#tab=functions")
    assert_on_screen "#functions .name"
  end

  private

  def focused = browser.evaluate("document.activeElement.id || document.activeElement.className")

  def state
    [browser.texts(".chip"), text("[role=tab][aria-selected=true]"), text("#details h2"),
     browser.evaluate("document.querySelector('input').value")]
  end

  def assert_on_screen(selector)
    lefts = browser.evaluate("[...document.querySelectorAll('#{selector}')].map((e) => e.getBoundingClientRect().left)")
    assert_operator lefts.max, :<, 230, selector
    assert_equal 390, browser.evaluate("document.body.scrollWidth")
  end
end
