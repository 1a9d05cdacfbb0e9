# The HTML report on 1,000,000 samples in 100,000 distinct stacks: how soon it opens, beside
# speedscope on the same data, and the CPU time of each gesture.
require "set"
require_relative "support"
require_relative "../tests/viewer/browser"

STACKS = 100_000
SAMPLES_A_STACK = 10
THREADS = 4
FUNCTIONS = 5000
PERIOD_NS = 1_000_000
SPEEDSCOPE = File.join(ROOT, "node_modules/speedscope/dist/release/index.html")

# The URL's fragment; the key that is timed and those that undo it; and the keys that come first.
GESTURES = {
  "move in the graph" => ["", %w[ArrowDown ArrowUp]],
  "zoom" => ["", %w[Enter Backspace ArrowDown], %w[ArrowDown] * 3],
  "move a range" => ["#range=#{20 * (10**9)},#{200 * (10**9)}", %w[ArrowRight ArrowLeft], %w[r]],
  "search" => ["", %w[1 Backspace], %w[/]],
  "invert" => ["", %w[i i]],
  "open the functions" => ["", %w[2 1]],
  "scroll the functions" => ["#tab=functions", %w[PageDown]],
  "open the call tree" => ["", %w[3 1]]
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

def time_gesture(page, fragment, keys, first_keys = [])
  page.open(File.expand_path("large.html"), fragment)
  first_keys.each { page.press(_1) }
  times = Array.new(5) do
    start = page.cpu_ms
    page.press(keys.first)
    (page.cpu_ms - start).tap { keys.drop(1).each { page.press(_1) } }
  end
  Bench.median(times)
end

def time_gestures(page)
  puts "CPU time from a key to the finished picture, without a GPU (100 ms still feels immediate)"
  GESTURES.each { |name, gesture| puts format("  %-22s %5.1f ms", name, time_gesture(page, *gesture)) }
end

Bench.output("cmake", "--build", BUILD, "--target", "make_profile")
Bench.in_scratch_folder do
  write_profile("large.chiri")
  puts format("chiri view wrote the page in %.2f s", Bench.seconds(CHIRI, "view", "--no-open", "large.chiri"))
  page = Browser.new
  compare_opening(page)
  time_gestures(page)
ensure
  page&.close
end
