require_relative "../viewer/viewer_scenario"

# Spans in the HTML report. The comments of api_spans.c give the answers.
class ViewerSpansTest < ViewerScenario
  LINKED = ["-L#{BUILD}", "-Wl,-rpath,#{BUILD}", "-lchiri"].freeze

  def test_a_name_or_one_span_is_chosen_in_the_table
    view_requests
    assert_includes functions, "outside"
    browser.click("[data-tab=spans]")
    assert_equal([%w[40 request], %w[342 query]], table("spans").map { _1.values_at(0, -1) })
    assert_match(/query ran 9 times on average.* from .*api_spans.c:\d+/, text(".repeat"))
    browser.click("#spans .name[title=request]")
    assert_equal ["usual_work"], functions.keys & %w[usual_work outside]

    browser.click("[data-tab=spans]")
    browser.click(".slowest .chip:nth-child(2)")
    assert_empty functions.keys & %w[slow_work outside]
    assert_match(/\ASpans of /, text("#timeline .title"))
    browser.hover(TIMELINE, 0.5, 6)
    assert_includes text(".tooltip"), "8 × query"
  end

  def test_a_click_on_the_timeline_chooses_a_span
    view_requests
    slowest = chiri!("report", "--spans", "--json").json["slowest"].first
    whole_ns = chiri!("info", "--json").json["facts"]["wall_ns"]
    browser.click_at(TIMELINE, (slowest["start"] + (slowest["duration"] / 2)).fdiv(whole_ns), 6)
    assert_equal ["slow_work"], functions.keys & %w[slow_work outside]
  end

  def test_names_of_spans_stay_text
    name = "</script><img src=x onerror=alert(1)>"
    source = write("named.c", <<~C)
      #include "chiri/chiri.h"
      int main(void) { CHIRI_SPAN("<i>"); for (int i = 0; i < 5; i++) { CHIRI_SPAN("#{name}"); } }
    C
    record(program(source, *LINKED))
    view(fragment: "#tab=spans")
    assert_equal ["<i>", name], table("spans").map(&:last)
    assert_equal 0, browser.evaluate("document.querySelectorAll('body script, img, i').length")
  end

  private

  def view_requests
    record(program("programs/api_spans.c", *LINKED), "requests", flags: %w[-m wall])
    view
  end
end
