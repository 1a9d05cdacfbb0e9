require_relative "marionette"

# Browser's commands, in Firefox. Playwright needs a Firefox of its own making.
class Firefox
  KEYS = { "Backspace" => "\uE003", "Enter" => "\uE006", "Shift" => "\uE008", "Escape" => "\uE00C",
           "End" => "\uE010", "Home" => "\uE011",
           "ArrowLeft" => "\uE012", "ArrowUp" => "\uE013", "ArrowRight" => "\uE014", "ArrowDown" => "\uE015" }.freeze
  ALL = "[...document.querySelectorAll(arguments[0])]".freeze

  def initialize
    @firefox = Marionette.new
    @firefox.call("WebDriver:SetWindowRect", width: 1500, height: 1000)
    resize
  end

  def close = @firefox.close

  def open(path, fragment = "")
    ["about:blank", "file://#{path}#{fragment}"].each { @firefox.call("WebDriver:Navigate", url: _1) }
    settle("document.getElementById('quality')")
  end

  # A selector may end in text=TEXT, for the innermost element that holds it.
  def click(selector)
    css, text = selector.split(/(?: >> )?text=/)
    return click_found("return #{ALL}[0]", css) unless text

    click_found("return #{ALL}.findLast((e) => e.checkVisibility() && e.textContent.includes(arguments[1]))",
                "#{css.empty? ? "body" : css} :not(script)", text)
  end

  def choose(selector, label)
    click_found("return #{ALL}.find((e) => e.label === arguments[1])", "#{selector} option", label)
  end

  def press(keys) = perform("key", strokes(keys.split(/(?<=.)\+/).map { KEYS.fetch(_1, _1) }))
  def type(text) = perform("key", text.chars.flat_map { strokes([_1]) })
  def back = @firefox.call("WebDriver:Back").then { settle }
  def hover(*place) = perform("pointer", [move(*place)])
  def click_at(*place) = perform("pointer", [move(*place), button("Down"), button("Up")])

  def drag(selector, from, to, down)
    perform("pointer", [move(selector, from, down), button("Down"), move(selector, to, down), button("Up")])
  end

  def resize(width = 1376, height = 800)
    @firefox.run_outside("gBrowser.selectedBrowser.style.cssText = arguments[0]",
                         "min-width:#{width}px;max-width:#{width}px;min-height:#{height}px;max-height:#{height}px")
    settle("innerWidth === #{width}")
  end

  def prefer(scheme)
    @firefox.run_outside("Services.prefs.setIntPref('layout.css.prefers-color-scheme.content-override', arguments[0])",
                         %w[dark light].index(scheme))
    settle("matchMedia('(prefers-color-scheme: #{scheme})').matches")
  end

  def screenshot(path) = File.binwrite(path, @firefox.call("WebDriver:TakeScreenshot", full: false).unpack1("m"))
  def evaluate(expression) = @firefox.run("return #{expression}")

  def texts(selector)
    @firefox.run("return #{ALL}.filter((e) => e.checkVisibility()).map((e) => e.textContent)", selector)
  end

  def cells(selector)
    @firefox.run("return #{ALL}.map((row) => [...row.children].map((e) => e.textContent))", selector)
  end

  def pixel(selector, share, down)
    @firefox.run(<<~JS, selector)
      const canvas = #{ALL}[0];
      return [...canvas.getContext("2d").getImageData(Math.floor(#{share} * canvas.width), #{down}, 1, 1).data];
    JS
  end

  # Script errors. Only the tests in Chromium see console messages and requests.
  def problems
    @firefox.run_outside(<<~JS)
      const messages = Services.console.getMessageArray().map((entry) => entry.message);
      Services.console.reset();
      return messages.filter((text) => /JavaScript Error.*file: "file:/s.test(text));
    JS
  end

  private

  # The viewer draws in the frame after a change, and a new size takes one more.
  def settle(condition = "true")
    @firefox.run(<<~JS)
      const frame = () => new Promise((resolve) => window.requestAnimationFrame(resolve));
      return (async () => { while (!(#{condition})) await frame(); await frame(); await frame(); })();
    JS
  end

  def click_found(script, *inputs)
    element = @firefox.run(script, *inputs) || raise("nothing matches #{inputs}")
    @firefox.call("WebDriver:ElementClick", id: element.values.first)
    settle
  end

  def perform(type, actions)
    @firefox.call("WebDriver:PerformActions", actions: [{ type:, id: type, actions: }])
    settle
  end

  def strokes(keys) = keys.map { { type: "keyDown", value: _1 } } + keys.reverse.map { { type: "keyUp", value: _1 } }
  def button(way) = { type: "pointer#{way}", button: 0 }

  def move(selector, share, down)
    box = @firefox.run("return #{ALL}[0].getBoundingClientRect().toJSON()", selector)
    { type: "pointerMove", x: (box["x"] + (share * box["width"])).round, y: (box["y"] + down).round }
  end
end
