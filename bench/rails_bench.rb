# What sampling adds to the Rails application in tests/rails, beside StackProf, Vernier and the pyroscope
# gem. rails_turns.rb has the method. The arguments, if any, choose among the parts.
require_relative "support"
require_relative "../tests/scenario/support/pyroscope"
require_relative "../tests/scenario/support/rails_app"

PEERS = %w[StackProf Vernier].freeze
SAMPLERS = ["chiri", *PEERS, "chiri with spans", "Vernier with Rails hooks", "perf"].freeze
THREAD = 0
PROCESS = 1
LONG_SECONDS = 4
RACES = Integer(ENV.fetch("RACES", 8))

# In percent.
Cost = Struct.new(:mean, :error) do
  def to_s = format("%.2f ± %.2f %%", mean, error)
end

# One race for each of `seconds`.
def race(seconds, *names)
  command = RailsApp.script_command("-I#{ROOT}/gem/lib", "-I#{BUILD}/gem", File.join(__dir__, "rails_turns.rb"))
  JSON.parse(Bench.output(*command, seconds.join(","), "bare", *names, env: RailsApp.env))
end

def mean(values) = values.sum / values.size

# Each fork has its own luck with memory, so the standard error is taken over the races.
def cost_over(races, name, clock, turns)
  costs = races.map do |race|
    100 * (yield(*race.values_at(name, "bare").map { |result| result["turns"][turns].map { _1[clock] } }) - 1)
  end
  middle = mean(costs)
  Cost.new(middle, Math.sqrt(mean(costs.map { (_1 - middle)**2 }) / (costs.size - 1)))
end

# What is done only once counts in full.
def early_cost(*choice) = cost_over(*choice) { |ours, bare| ours.sum / bare.sum }

# Without the fifth of the turns at each end, in which only one of the two was disturbed.
def steady_cost(*choice)
  cost_over(*choice) do |ours, bare|
    logarithms = ours.zip(bare).map { Math.log(_1 / _2) }.sort
    Math.exp(mean(logarithms[(ours.size / 5)..(-1 - (ours.size / 5))]))
  end
end

# The aim is for the requests' thread alone, which leaves out the work of Vernier's own thread.
def compare_sampling(title)
  thread, process = [THREAD, PROCESS].map { |clock| SAMPLERS.to_h { [_1, yield(_1, clock)] } }
  cheaper = PEERS.min_by { thread[_1].mean }
  Bench.compare("Added to the requests' thread at 1,000 Hz, #{title}", thread["chiri"].mean, cheaper,
                thread[cheaper].mean, unit: "%", at_most: 1)
  SAMPLERS.each { puts "  #{_1}: #{thread[_1]}; to the process, #{process[_1]}" }
end

def sampling
  long = [RACES / 2, 2].max
  races, short = race(([LONG_SECONDS] * long) + ([0.5] * (RACES - long)), *SAMPLERS).values_at("races", "short_rounds")
  compare_sampling("in a process's first half second of profile") { early_cost(races, _1, _2, 0...short) }
  compare_sampling("after that") { steady_cost(races.first(long), _1, _2, short..) }
  pauses = %w[chiri Vernier].map { |name| 1000 * Bench.median(races.first(long).map { _1[name]["pause"] }) }
  Bench.compare("Other threads' longest wait while a profile of #{LONG_SECONDS} s stops", pauses.first,
                "Vernier", pauses.last, unit: "ms", at_most: 1)
end

# Of the threads that it has now. /proc/PID/stat counts only hundredths of a second.
def cpu_ns(pid) = Dir["/proc/#{pid}/task/*/schedstat"].sum { Integer(File.read(_1).split.first) }

# Of the application's CPU time, over the third window: the first two have the boot and YJIT's warm-up.
def tool_percent
  script = "puts $$; $stdout.flush; Thread.new { $stdin.read; exit! }; loop { Requests.round }"
  command = [CHIRI, "record", "-q", "--every", "10", "-o", "recorded", "--", *RailsApp.script_command("-e", script)]
  IO.popen(RailsApp.env, command, "r+") do |recorder|
    pids = [recorder.pid, Integer(recorder.gets)]
    readings = [2, 3].map do |count|
      sleep 0.1 until Dir["recorded/*.chiri"].size >= count
      pids.map { cpu_ns(_1) }
    end
    readings.transpose.map { |first, last| last - first }.then { |tool, application| 100.0 * tool / application }
  end
end

# It samples on threads of its own, which make up for the time that they were stopped. So it takes no turns,
# and only those threads' time counts.
def pyroscope_percent
  script = <<~RUBY
    def clocks = [Process::CLOCK_THREAD_CPUTIME_ID, Process::CLOCK_PROCESS_CPUTIME_ID].map { Process.clock_gettime(_1) }
    Pyroscope.configure { _1.application_name = "blog"; _1.server_address = #{Pyroscope.new { 200 }.url.inspect} }
    100.times { Requests.round }
    before = clocks
    Requests.round until clocks.first > before.first + 10
    thread, process = clocks.zip(before).map { _1 - _2 }
    puts 100 * (process / thread - 1)
  RUBY
  ruby, *rest = RailsApp.script_command("-e", script)
  Float(Bench.output(ruby, "-rbundler/setup", "-rpyroscope", *rest, env: RailsApp.env.merge(Pyroscope::ENVIRONMENT)))
end

def windows
  names = ["windows", "windows with spans"]
  result = race([3] * RACES, *names)
  agent, spanning = names.map { steady_cost(result["races"], _1, PROCESS, result["short_rounds"]..) }
  tool = tool_percent
  Bench.compare("CPU time added by --every 10", agent.mean + tool, "the pyroscope gem", pyroscope_percent, unit: "%")
  { "without" => agent, "with" => spanning }.each do |word, cost|
    puts format("  %s spans: the agent %s, the tool %.2f %% (aim: at most 1.5 together, %s)",
                word, cost, tool, cost.mean + tool <= 1.5 ? "met" : "MISSED")
  end
end

abort RailsApp::MISSING unless RailsApp.installed?
Bench.in_scratch_folder do
  sampling if ARGV.empty? || ARGV.include?("sampling")
  windows if ARGV.empty? || ARGV.include?("windows")
end
