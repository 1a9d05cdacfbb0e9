# CPU profiles of native programs, beside perf and an empty signal handler.
require_relative "support"

PERF = %w[perf record -q -F 1000 --call-graph dwarf -o perf.data --].freeze
RECORD = [CHIRI, "record", "-q", "--"].freeze

def cost_while_sampling
  stolen = Bench.program("workloads/stolen_time.c")
  empty = { "LD_PRELOAD" => Bench.program("../bench/empty_handler.c", "-shared", "-fPIC") }
  lost = ->(*prefix, env: {}) { -> { Float(Bench.output(*prefix, stolen, env:)) } }
  points = Bench.medians(7, bare: lost.call, empty: lost.call(env: empty),
                            chiri: lost.call(*RECORD), perf: lost.call(*PERF))
  added = points.transform_values { _1 - points[:bare] }
  title = "Time lost while sampling at 1,000 Hz, 40 frames deep"
  Bench.compare(title, added[:chiri], "an empty handler", added[:empty], unit: "points", at_most: 1.15)
  Bench.compare(title, added[:chiri], "perf with DWARF stacks", added[:perf], unit: "points")
end

def cost_of_starting
  times = Bench.medians(7, chiri: -> { Bench.seconds(CHIRI, "record", "--", "true") },
                           perf: -> { Bench.seconds("perf", "record", "true") })
  Bench.compare("Recording `true`", times[:chiri] * 1000, "perf", times[:perf] * 1000, unit: "ms", at_most: 1 / 20.0)
end

def size_of_profile
  queries = File.read(File.join(ROOT, "tests/workloads/queries.sql"))
  [RECORD, PERF].each { Bench.output(*_1, "sqlite3", ":memory:", stdin_data: queries) }
  Bench.compare("The profile of sqlite3", File.size("profile.chiri") / 1e6,
                "perf with DWARF stacks", File.size("perf.data") / 1e6, unit: "MB", at_most: 1 / 100.0)
end

Bench.in_scratch_folder do
  cost_while_sampling
  cost_of_starting
  size_of_profile
end
