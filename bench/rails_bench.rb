# What sampling adds to the Rails application in tests/rails, beside StackProf, Vernier and the pyroscope
# gem. rails_turns.rb has the method. The arguments, if any, choose among the parts.
require_relative "support"
require_relative "../tests/scenario/support/pyroscope"
require_relative "../tests/scenario/support/rails_app"

PEERS = %w[StackProf Vernier].freeze
THREAD = 0
PROCESS = 1

# One race for each of `seconds`.
def race(seconds, *names, server: "", first: [])
  ruby, *rest = RailsApp.script_command("-I#{ROOT}/gem/lib", "-I#{BUILD}/gem", File.join(__dir__, "rails_turns.rb"))
  env = RailsApp.env.merge(Pyroscope::ENVIRONMENT)
  JSON.parse(Bench.output(ruby, *first, *rest, seconds.join(","), server, "bare", *names, env:))
end

# The median over the races, as a percentage of the bare run.
def added(races, name, clock, turns = 0..)
  Bench.median(races.map do |race|
    ours, bare = race.values_at(name, "bare").map { |result| result["turns"][turns].sum { _1[clock] } }
    100 * (ours - bare) / bare
  end)
end

def compare_sampling(title, races, turns)
  cost = ["chiri", "spans", *PEERS].to_h { [_1, added(races, _1, THREAD, turns)] }
  cheaper, dearer = PEERS.sort_by { cost[_1] }
  Bench.compare("Added to the requests' thread at 1,000 Hz, #{title}", cost["chiri"], cheaper, cost[cheaper],
                unit: "%", at_most: 1)
  puts format("  %s %.3g %%; chiri with the spans of requests, SQL and views %.3g %%",
              dearer, cost[dearer], cost["spans"])
end

def sampling
  races, short = race(([2] * 3) + ([0.5] * 4), "chiri", "spans", *PEERS).values_at("races", "short_rounds")
  compare_sampling("in a process's first half second of profile", races, 0...short)
  compare_sampling("after that", races.first(3), short..)
  pauses = %w[chiri Vernier].map { |name| 1000 * Bench.median(races.first(3).map { _1[name]["pause"] }) }
  Bench.compare("Other threads' longest wait while a profile of 2 s stops", pauses.first, "Vernier", pauses.last,
                unit: "ms", at_most: 1)
end

# With its children that have ended.
def cpu_ticks(pid) = File.read("/proc/#{pid}/stat").rpartition(")").last.split[11, 4].sum { Integer(_1) }

# Of the application's CPU time, over the third window: the first two have the boot and YJIT's warm-up.
def tool_percent
  script = "puts $$; $stdout.flush; Thread.new { $stdin.read; exit! }; loop { Requests.round }"
  command = [CHIRI, "record", "-q", "--every", "10", "-o", "recorded", "--", *RailsApp.script_command("-e", script)]
  IO.popen(RailsApp.env, command, "r+") do |recorder|
    pids = [recorder.pid, Integer(recorder.gets)]
    readings = [2, 3].map do |count|
      sleep 0.1 until Dir["recorded/*.chiri"].size >= count
      pids.map { cpu_ticks(_1) }
    end
    readings.transpose.map { |first, last| last - first }.then { |tool, application| 100.0 * tool / application }
  end
end

def windows
  server = Pyroscope.new { 200 }
  result = race([4] * 3, "windows", "pyroscope", server: server.url, first: %w[-rbundler/setup -rpyroscope])
  # A profiler that is left on has long since met most methods, so the first second is left out.
  agent, peer = %w[windows pyroscope].map { added(result["races"], _1, PROCESS, (2 * result["short_rounds"])..) }
  tool = tool_percent
  Bench.compare("CPU time added by --every 10", agent + tool, "the pyroscope gem", peer, unit: "%")
  puts format("  the agent %.2f %%, the tool %.2f %% (aim: at most 1.5 together, %s)",
              agent, tool, agent + tool <= 1.5 ? "met" : "MISSED")
end

abort RailsApp::MISSING unless RailsApp.installed?
Bench.in_scratch_folder do
  sampling if ARGV.empty? || ARGV.include?("sampling")
  windows if ARGV.empty? || ARGV.include?("windows")
end
