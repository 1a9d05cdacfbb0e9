require_relative "../scenario/support/scenario"
require_relative "browser"
require_relative "firefox"

# A scenario with a browser. Any console message, script error or request fails the test.
class ViewerScenario < Scenario
  FLAME = "#flame canvas".freeze
  TIMELINE = "#timeline canvas".freeze
  ROW_PIXELS = 20
  TIME = [%w[cpu nanoseconds], %w[samples count]].freeze

  # The numbers of src/tool/model/profile.h and category.h.
  RUBY = { kind: 1, category: 3 }.freeze
  PLUMBING = { flags: 2, category: 10 }.freeze
  ALLOCATOR = { flags: 4 }.freeze
  EXACT = 2
  COUNTS_CALLS = 4

  def self.browser
    kind = ENV["CHIRI_BROWSER"] == "firefox" ? Firefox : Browser
    @browser ||= kind.new.tap { |browser| Minitest.after_run { browser.close } }
  end

  def browser = ViewerScenario.browser

  def teardown = assert_empty(browser.problems)

  # See make_profile.c.
  def make_profile(name = "profile.chiri", metrics: TIME, **spec)
    execute!(File.join(BUILD, "make_profile"), name, stdin: JSON.generate({ metrics:, **spec }))
  end

  # A stack that was sampled each millisecond of the range.
  def ran(stack, range, **more)
    { stack:, values: [range.size * MS, range.size], times: range.map { (_1 + 1) * MS }, thread: 1, **more }
  end

  def view(*arguments, fragment: "")
    chiri!("view", "--no-open", "-o", "page.html", *arguments)
    browser.open(path("page.html"), fragment)
  end

  def text(selector) = browser.texts(selector).first
  def total = text(".headline strong")
  def crumbs = browser.texts(".crumb")
  def press(*keys) = keys.each { browser.press(_1) }
  def pick(picker, option) = browser.choose("select[aria-label=#{picker}]", option)
  def table(id) = browser.cells("##{id} .rows .row")

  # Self and total, by name.
  def functions
    browser.click("[data-tab=functions]")
    table("functions").to_h { [_1[-2], [_1[0], _1[2]]] }
  end

  # One of the side panel's lists, as names with their values.
  def listed(title)
    browser.cells("#details section[aria-label='#{title}'] .entry").to_h { _1.reject(&:empty?).first(2) }
  end

  def select_function(name)
    browser.click("[data-tab=functions]")
    browser.click("#functions .name[title='#{name}']")
  end

  def middle_of(depth) = (depth * ROW_PIXELS) + (ROW_PIXELS / 2)

  # The name in the tooltip at a place in the flame graph.
  def frame_at(share, depth)
    browser.hover(FLAME, share, middle_of(depth))
    text(".tooltip .title")
  end

  # Red, green, blue and alpha, above the frame's text.
  def color_at(share, depth) = browser.pixel(FLAME, share, (depth * ROW_PIXELS) + 2)
end
