# The HTML report on 1,000,000 samples in 100,000 distinct stacks: how soon it opens, beside
# speedscope on the same data, and the longest frame of each gesture.
require "set"
require_relative "support"
require_relative "../tests/viewer/browser"

STACKS = 100_000
SAMPLES_A_STACK = 10
THREADS = 4
FUNCTIONS = 5000
PERIOD_NS = 1_000_000
SPEEDSCOPE = File.join(ROOT, "node_modules/speedscope/dist/release/index.html")

# Times each callback of an animation frame, which is where the viewer does all its work.
STOPWATCH = <<~JS.freeze
  const request = requestAnimationFrame;
  window.spent = [];
  window.requestAnimationFrame = (callback) => request(() => {
    const start = performance.now();
    callback();
    spent.push(performance.now() - start);
  });
  null
JS

GESTURES = {
  "zoom in and out" => ->(page) { page.click_at("#flame canvas", 0.1, 90) || page.press("Escape") },
  "select a range" => lambda { |page|
                        page.drag("#timeline canvas", rand(0.05..0.1), rand(0.6..0.9),
                                  10) || page.press("Escape")
                      },
  "search" => ->(page) { page.press("/") || page.type("n_12") || page.press("Escape") },
  "invert" => ->(page) { 2.times { page.press("i") } },
  "function table" => ->(page) { %w[2 End PageUp Escape 1].each { page.press(_1) } },
  "call tree" => ->(page) { %w[3 End PageUp Escape 1].each { page.press(_1) } }
}.freeze

# Each new stack leaves an earlier one at some depth, as in a program.
def distinct_stacks(random)
  list = [%w[main run]]
  seen = list.to_set
  while list.size < STACKS
    base = list.sample(random:)
    stack = base.first(random.rand(((base.size + 1) / 2)..base.size)).first(50) +
            Array.new(random.rand(2..10)) { "function_#{(FUNCTIONS * (random.rand**2)).to_i}" }
    list << stack if seen.add?(stack)
  end
  list
end

def write_profile(path)
  random = Random.new(1)
  ticks = Array.new(THREADS) { (1..(STACKS * SAMPLES_A_STACK / THREADS)).to_a.shuffle(random:) }
  samples = distinct_stacks(random).each_with_index.map do |stack, index|
    { stack:, thread: (index % THREADS) + 1, values: [SAMPLES_A_STACK * PERIOD_NS, SAMPLES_A_STACK],
      times: ticks[index % THREADS].pop(SAMPLES_A_STACK).map { _1 * PERIOD_NS } }
  end
  spec = { metrics: [%w[cpu nanoseconds], %w[samples count]], samples: }
  Bench.output(File.join(BUILD, "make_profile"), path, stdin_data: JSON.generate(spec))
end

def seconds_to_open(page, *arguments)
  page.open(*arguments)
  page.evaluate("performance.now()") / 1000.0
end

def compare_opening(page)
  json = Bench.output(CHIRI, "export", "-f", "speedscope", "large.chiri")
  File.write("large.js", "speedscope.loadFileFromBase64('large.json', '#{[json].pack("m0")}')")
  peer = [SPEEDSCOPE, "#localProfilePath=#{File.expand_path("large.js")}", "document.title.includes(' - ')"]
  times = Bench.medians(3, theirs: -> { seconds_to_open(page, *peer) },
                           ours: -> { seconds_to_open(page, File.expand_path("large.html")) })
  Bench.compare("Opening the report", times[:ours], "speedscope", times[:theirs], unit: "s")
  Bench.compare("The file to send", File.size("large.html") / 1e6, "speedscope", json.bytesize / 1e6,
                unit: "MB")
end

def time_gestures(page)
  page.evaluate(STOPWATCH)
  puts "The longest frame of each gesture (median of 5; 100 ms still feels immediate)"
  GESTURES.each do |name, gesture|
    longest = Array.new(5) { gesture.call(page).then { page.evaluate("Math.max(...spent.splice(0))") } }
    puts format("  %-16s %5.1f ms", name, Bench.median(longest))
  end
end

Bench.in_scratch_folder do
  write_profile("large.chiri")
  puts format("chiri view wrote the page in %.2f s", Bench.seconds(CHIRI, "view", "--no-open", "large.chiri"))
  page = Browser.new
  compare_opening(page)
  time_gestures(page)
ensure
  page&.close
end
