# What Vernier and samply really write, against the numbers in their own files.
require_relative "support/formats"
require_relative "support/perf_events"
require_relative "support/rails_app"

class ImportFirefoxWritersTest < Scenario
  include Formats
  include PerfEvents

  SAMPLY = ENV.fetch("CHIRI_SAMPLY", nil)

  # The weight of the samples whose innermost frame has each name.
  def weights_in(json)
    JSON.parse(json)["threads"].each_with_object(Hash.new(0)) do |thread, weights|
      thread["samples"]["stack"].each_with_index do |stack, i|
        function = stack && thread["frameTable"]["func"][thread["stackTable"]["frame"][stack]]
        name = function && thread["stringArray"][thread["funcTable"]["name"][function]]
        weights[name] += thread["samples"]["weight"]&.fetch(i) || 1
      end
    end
  end

  def vernier(options, body)
    skip RailsApp::MISSING unless RailsApp.installed?
    write("app.rb", <<~RUBY)
      require "vernier"
      def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
      def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)
      def heavy(stop = now + 0.2) = (fib(15) while now < stop)
      def keep = $kept = Array.new(100) { "x" * 10_000 }
      Vernier.profile(out: "vernier.json", #{options}) { #{body} }
    RUBY
    execute!(RailsApp.ruby, "-rbundler/setup", "app.rb", env: RailsApp.env)
    weights_in(File.read(path("vernier.json")))
  end

  def test_vernier
    weights = vernier("interval: 1000", "Thread.new { Thread.current.name = 'cook'; heavy }.join")
    assert_equal weights.values.sum, total("vernier.json")
    assert_equal weights.fetch("Object#fib"), selves("vernier.json")["Object#fib"]
    cook = stacks("--lines", "--thread", "cook", "vernier.json")
    assert_operator value_under(cook, "Object#heavy:4", "Object#fib:3"), :>=, weights["Object#fib"]
  end

  def test_verniers_retained_memory
    weights = vernier("mode: :retained", "keep")
    assert_equal ["bytes", weights.values.sum], metrics("vernier.json")["bytes"]
    assert_operator value_under(stacks("vernier.json"), "Object#keep"), :>=, 100 * 10_000
  end

  def test_samply
    skip "samply is not installed: ./dev does that where it finds micromamba" unless SAMPLY
    need_perf_events
    # samply record needs a lower perf_event_paranoid than the usual one. Its import has the same writer.
    env = { "HOME" => folder, "DEBUGINFOD_URLS" => nil }
    spin = program("programs/spin.c")
    execute!(*%w[perf record -o perf.data -e cpu-clock:u -F 200 --call-graph dwarf --], spin, 300, env:)
    execute!(SAMPLY, "import", "--save-only", "-o", "samply.json.gz", "perf.data", env:)
    assert_equal weights_in(Zlib.gunzip(File.binread(path("samply.json.gz")))).values.sum, total("samply.json.gz")
    sampled { assert_operator share_under(stacks("samply.json.gz"), "main"), :>, 0.8 }
  end
end
