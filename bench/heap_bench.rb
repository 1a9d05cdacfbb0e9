# Heap profiles of a program that does little but allocate, beside heaptrack. The times are those of
# the whole command, saving included.
require_relative "support"

ALLOCATIONS = 4_000_000
EXACT = [CHIRI, "record", "-q", "-m", "heap", "--exact", "--"].freeze
SAMPLED = [CHIRI, "record", "-q", "-m", "heap", "--"].freeze

def churn(*prefix, allocations: ALLOCATIONS, threads: 1)
  program = Bench.program("workloads/alloc_churn.c")
  -> { Bench.seconds(*prefix, program, allocations, threads) }
end

def cost_of_exact(threads, at_most)
  times = Bench.medians(3, bare: churn(threads:), chiri: churn(*EXACT, threads:),
                           heaptrack: churn("heaptrack", "-o", "heaptrack", threads:))
  added = times.transform_values { _1 - times[:bare] }
  Bench.compare("Time added by counting every allocation, #{threads} thread#{"s" if threads > 1}",
                added[:chiri], "heaptrack", added[:heaptrack], unit: "s", at_most:)
end

def cost_of_sampling
  allocations = ALLOCATIONS * 5
  times = Bench.medians(9, bare: churn(allocations:), chiri: churn(*SAMPLED, allocations:))
  Bench.compare("Time with sampled allocations", times[:chiri], "the bare run", times[:bare], unit: "s",
                                                                                              at_most: 1.15)
end

def growth
  short, long = [ALLOCATIONS / 10, ALLOCATIONS].map do |allocations|
    churn(*EXACT, allocations:).call
    facts = JSON.parse(Bench.output(CHIRI, "info", "--json"))["facts"]
    { "File" => File.size("profile.chiri") / 1e3, "Resident memory" => facts["peak_resident_bytes"] / 1e3 }
  end
  long.each do |name, size|
    Bench.compare("#{name} with ten times the allocations", size, "before", short[name], unit: "kB")
  end
end

Bench.in_scratch_folder do
  cost_of_exact(1, 1 / 3.0)
  cost_of_exact(2, 1 / 6.0)
  cost_of_sampling
  growth
end
