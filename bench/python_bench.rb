# Python profiles, beside py-spy and memray. CHIRI_PYTHON_PEERS is a prefix that has both, with Python
# and numpy; ./dev bench installs it.
require_relative "support"

PEERS = ENV.fetch("CHIRI_PYTHON_PEERS") { abort "set CHIRI_PYTHON_PEERS, or run ./dev bench python" }
PYTHON = File.join(PEERS, "bin/python3")
VERSION = Bench.output(PYTHON, "--version").chomp
ENV["OPENBLAS_NUM_THREADS"] = "1"

def workload(name) = File.join(ROOT, "tests/workloads/python_#{name}.py")

# py-spy prints lines of its own, and often fails once the program has ended.
def lost_points(*prefix)
  output, = Open3.capture2e(*prefix.map(&:to_s), PYTHON, workload("stolen_time"))
  Float(output[/^-?\d+\.\d\d$/] || abort("#{prefix.first} failed:\n#{output}"))
end

def shuffled_runs(rounds, **contenders)
  results = Array.new(rounds) { contenders.to_a.shuffle.to_h.transform_values(&:call) }
  contenders.to_h { |name, _| [name, results.map { _1[name] }] }
end

def cost_while_sampling(rate)
  spy = [File.join(PEERS, "bin/py-spy"), "record", "--native", "-r", rate, "-f", "raw", "-o", "spy.txt", "--"]
  points = shuffled_runs(5, bare: -> { lost_points }, spy: -> { lost_points(*spy) },
                            chiri: -> { lost_points(CHIRI, "record", "-q", "-F", rate, "--") })
           .transform_values { Bench.median(_1) }
  Bench.compare("Time lost while sampling #{VERSION} at #{rate} Hz, 40 Python frames deep",
                points[:chiri] - points[:bare], "py-spy --native", points[:spy] - points[:bare],
                unit: "points", at_most: 0.5)
end

# The CPU time of the whole command, and that of the program alone.
def heap_seconds(job, *flags)
  whole = Bench.cpu_seconds(CHIRI, "record", "-q", "-m", "heap", *flags, "--", PYTHON, *job)
  [whole, JSON.parse(Bench.output(CHIRI, "info", "--json"))["facts"].values_at("user_ns", "system_ns").sum / 1e9]
end

# chiri names the stacks as it saves, which memray leaves to its reports.
def cost_of_the_heap
  job = [workload("orders"), 200]
  memray = [PYTHON, "-m", "memray", "run", "--native", "-q", "-f", "-o", "memray.bin"]
  runs = shuffled_runs(5, bare: -> { Bench.cpu_seconds(PYTHON, *job) }, exact: -> { heap_seconds(job, "--exact") },
                          memray: -> { Bench.cpu_seconds(*memray, *job) })
  bare, theirs = runs.values_at(:bare, :memray).map { Bench.median(_1) }
  whole, program = runs[:exact].transpose.map { Bench.median(_1) }
  { format("CPU time that the exact heap adds to a program of %.2f s", bare) => program,
    "The same, with naming the stacks and saving" => whole }.each do |title, ours|
    Bench.compare(title, ours - bare, "memray --native", theirs - bare, unit: "s", at_most: 0.5)
  end
end

Bench.in_scratch_folder do
  [100, 1000].each { cost_while_sampling(_1) }
  cost_of_the_heap
end
