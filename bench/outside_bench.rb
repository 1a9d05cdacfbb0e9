# Sampling from outside with BPF, beside perf, the agent and rbspy. It needs root, and installs rbspy
# from conda-forge under build/.
require_relative "support"
require_relative "../tests/scenario/support/rails_app"
require_relative "../tests/scenario/support/rubies"

# rbspy does not read Ruby 4.0.
RUBY = Rubies.fastest.reject { _1.at_least?("4.0") }.max_by { [_1.jit ? 1 : 0, Gem::Version.new(_1.version)] }
RBSPY = File.join(BUILD, "rbspy/bin/rbspy")
ROUNDS = Integer(ENV.fetch("ROUNDS", 7))
SECONDS = 3

OUTSIDE = [CHIRI, "record", "-q", "--source", "kernel", "--"].freeze
AGENT = [CHIRI, "record", "-q", "--"].freeze
PERF = %w[perf record -q -N -g -F 1000 -o perf.data --].freeze
SPY = ([RBSPY] + %w[record --silent --rate 1000 --format collapsed --file spy.txt --raw-file spy.gz]).freeze

# The median share of time lost, less the bare program's.
def points(command, **prefixes)
  rounds = Array.new(ROUNDS) do
    { bare: [], **prefixes }.to_a.shuffle.to_h.transform_values { Float(Bench.output(*_1, *command)[/^[\d.]+$/]) }
  end
  prefixes.keys.to_h { |name| [name, Bench.median(rounds.map { _1[name] - _1[:bare] })] }
end

# A tool's own CPU seconds and peak MiB, from its start to its saved profile.
def own_cost(*command)
  Bench.output("/usr/bin/time", "-o", "cost.txt", "-f", "%U %S %M", *command)
  user, system, kibibytes = File.read("cost.txt").split.map { Float(_1) }
  [user + system, kibibytes / 1024]
end

def cpu_ns(pid) = Dir["/proc/#{pid}/task/*/schedstat"].sum { Integer(File.read(_1).split.first) }

# The percent of a core that chiri takes over one window, once it has cut its first.
def percent_for_windows(pid)
  FileUtils.rm_rf("windows")
  recorder = spawn(CHIRI, "record", "-q", "--every", "10", "-o", "windows", "-p", pid.to_s)
  readings = [1, 2].map do |count|
    sleep 0.05 until Dir["windows/*.chiri"].size >= count
    [cpu_ns(recorder), Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)]
  end
  readings.transpose.map { |first, last| last - first }.then { |used, elapsed| 100.0 * used / elapsed }
ensure
  Process.kill("INT", recorder)
  Process.wait(recorder)
end

def with_rails(script)
  command = RailsApp.script_command("-e", "30.times { Requests.round }; puts; $stdout.flush; #{script}")
  IO.popen(RailsApp.env, command) do |rails|
    rails.gets
    yield rails.pid
  ensure
    Process.kill("KILL", rails.pid)
  end
end

def compare_on_rails(pid)
  spy = own_cost(*SPY, "--duration", SECONDS, "--pid", pid)
  ours = own_cost(CHIRI, "record", "-q", "-d", SECONDS, "-p", pid)
  spied = File.readlines("spy.txt").sum { Integer(_1.split.last) }
  taken = JSON.parse(Bench.output(CHIRI, "report", "--json", "--metric", "samples"))["total"]
  title = "The tool's own %s, attached to Rails for #{SECONDS} s (#{taken} samples, and rbspy's #{spied})"
  Bench.compare(format(title, "CPU time"), ours[0], "rbspy", spy[0], unit: "s")
  Bench.compare(format(title, "peak memory"), ours[1], "rbspy", spy[1], unit: "MiB")
  puts format("With --every 10 on busy Rails, the tool takes %.2f%% of a core", percent_for_windows(pid))
end

Bench.in_scratch_folder do
  unless system(Bench.program("programs/deep_stack.c"), "has-bpf")
    puts "This user may not use BPF, so there is nothing to measure."
    next
  end
  unless File.exist?(RBSPY)
    Bench.output(*%w[micromamba create --quiet --yes --channel conda-forge rbspy=0.45.0 --prefix], "#{BUILD}/rbspy")
  end

  lost = points([Bench.program("workloads/stolen_time.c")], chiri: OUTSIDE, perf: PERF, agent: AGENT)
  title = "Time that native code loses to BPF at 1,000 Hz"
  Bench.compare(title, lost[:chiri], "perf record -g", lost[:perf], unit: "points", at_most: 1.1)
  Bench.compare(title, lost[:chiri], "the agent", lost[:agent], unit: "points")

  # rbspy pauses the program, at times for longer than the usual limit on a gap.
  lost = points([*RUBY.command, File.join(ROOT, "tests/workloads/stolen_time.rb"), 2000],
                chiri: OUTSIDE, agent: AGENT, rbspy: [*SPY, "--"])
  title = "Time that Ruby #{RUBY.version} loses to BPF at 1,000 Hz"
  Bench.compare(title, lost[:chiri], "the agent", lost[:agent], unit: "points", at_most: 1)
  Bench.compare(title, lost[:chiri], "rbspy", lost[:rbspy], unit: "points", at_most: 1)

  next puts(RailsApp::MISSING) unless RailsApp.installed?

  with_rails("loop { Requests.round }") { compare_on_rails(_1) }
end
