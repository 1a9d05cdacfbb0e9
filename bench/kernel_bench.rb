# The kernel source, beside perf with copies of the same size.
require_relative "support"

COPY_BYTES = 60 * 1024
PERF = %W[perf record -q -N -F 1000 --call-graph dwarf,#{COPY_BYTES} -o perf.data --].freeze
RECORD = [CHIRI, "record", "-q", "--source", "kernel", "--"].freeze

Bench.in_scratch_folder do
  stolen = Bench.program("workloads/stolen_time.c")
  lost = ->(*prefix) { -> { Float(Bench.output(*prefix, stolen)) } }
  points = Bench.medians(7, bare: lost.call, chiri: lost.call(*RECORD), perf: lost.call(*PERF))
  Bench.compare("Time lost to the kernel source at 1,000 Hz", points[:chiri] - points[:bare],
                "perf with DWARF stacks", points[:perf] - points[:bare], unit: "points", at_most: 1)

  queries = File.read(File.join(ROOT, "tests/workloads/queries.sql"))
  [RECORD, PERF].each { Bench.output(*_1, "sqlite3", ":memory:", stdin_data: queries) }
  Bench.compare("The kernel source's profile of sqlite3", File.size("profile.chiri") / 1e6,
                "perf with DWARF stacks", File.size("perf.data") / 1e6, unit: "MB", at_most: 1 / 100.0)
end
