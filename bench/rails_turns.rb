# Runs inside the booted application, for rails_bench.rb: SECONDS CONTENDER... Prints JSON.
#
# Each contender is a fork. They take turns of one round of requests,
# in shuffled order, and are stopped in between. So a noisy stretch falls on all alike.
require "chiri"
require "stackprof"
require "vernier"

SHORT_SECONDS = 0.5
WARM_UP_ROUNDS = 60
ROUNDS_AFTER_FORK = 12
seconds, *names = ARGV

# The timer's interrupts alone: no signal, and no stack.
def start_perf
  commands, answers = Array.new(2) { IO.pipe }
  pid = spawn(*%w[perf record -q -N -e cpu-clock -F 1000 -D -1 --control fd:3,4 -o /dev/null -p], Process.pid.to_s,
              3 => commands.first, 4 => answers.last, err: File::NULL)
  answers.last.close
  commands.last.puts("enable")
  answers.first.gets or abort "perf did not start"
  -> { Process.kill("KILL", pid) && Process.wait(pid) }
end

def start_vernier(**options) = Vernier.start_profile(interval: 1000, **options).then { -> { Vernier.stop_profile } }

# Each starts a profiler, and gives what stops it. The peers' CPU clocks
# cannot pass the kernel's tick, so they sample wall time.
STARTERS = {
  "bare" => -> { -> {} },
  "chiri" => -> { Chiri.start("#{Process.pid}.chiri").then { -> { Chiri.stop } } },
  "StackProf" => -> { StackProf.start(mode: :wall, interval: 1000, raw: true).then { -> { StackProf.stop } } },
  "Vernier" => -> { start_vernier },
  "Vernier with Rails hooks" => -> { start_vernier(hooks: [:rails]) },
  "perf" => method(:start_perf),
  "windows" => -> { Chiri.start("windows-#{Process.pid}", every: 10).then { -> { Chiri.stop } } }
}.freeze

def now(clock = Process::CLOCK_MONOTONIC) = Process.clock_gettime(clock)
def end_turn = Process.kill("STOP", Process.pid)

# Without the collector's time, which falls in other turns for each fork.
def cpu_clocks
  [Process::CLOCK_THREAD_CPUTIME_ID, Process::CLOCK_PROCESS_CPUTIME_ID].map { now(_1) - (GC.total_time / 1e9) }
end

# The longest that the block keeps another thread from running.
def longest_pause
  times = [now]
  ticker = Thread.new { loop { times << (sleep(0.0005) && now) } }
  sleep 0.01
  yield
  ticker.kill
  [*times, now].each_cons(2).map { |earlier, later| later - earlier }.max
end

def contend(name, rounds)
  Chiri.const_get(:Native).define_singleton_method(:recording?) { false } unless name.end_with?(" with spans")
  GC.start
  ROUNDS_AFTER_FORK.times { Requests.round }
  end_turn
  stop = STARTERS.fetch(name.delete_suffix(" with spans")).call
  turns = Array.new(rounds) do
    end_turn
    before = cpu_clocks
    Requests.round
    cpu_clocks.zip(before).map { |later, earlier| later - earlier }
  end
  end_turn
  File.write("#{name}.json", JSON.generate({ turns:, pause: longest_pause(&stop) }))
end

def give_turn(pid)
  Process.kill("CONT", pid)
  status = Process.wait2(pid, Process::WUNTRACED).last
  abort "a contender failed: #{status}" unless status.stopped? || status.success?
  status.stopped?
end

def race(names, rounds)
  pids = names.shuffle.map do |name|
    pid = fork do
      end_turn
      contend(name, rounds)
      exit!(0)
    end
    Process.wait(pid, Process::WUNTRACED)
  end
  pids = pids.shuffle.select { give_turn(_1) } until pids.empty?
  names.to_h { [_1, JSON.parse(File.read("#{_1}.json"))] }
ensure
  pids&.each { Process.kill("KILL", _1) }
end

# A profiler that is left on has long since met the methods that run.
Chiri.profile("warm.chiri") { 200.times { Requests.round } } if names.include?("windows")
round_seconds = Array.new(WARM_UP_ROUNDS) do
  before = cpu_clocks.first
  Requests.round
  cpu_clocks.first - before
end.last(20).sum / 20
races = seconds.split(",").map { race(names, (Float(_1) / round_seconds).ceil) }
puts JSON.generate({ races:, short_rounds: (SHORT_SECONDS / round_seconds).ceil })
