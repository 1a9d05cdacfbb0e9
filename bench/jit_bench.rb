# How finishing a profile grows with the number of generated functions, and what naming one costs.
require_relative "support"

abort "the generated code is for x86-64" unless RUBY_PLATFORM.start_with?("x86_64")

MANY = Bench.program("programs/jit_many.c", "-L#{BUILD}", "-lchiri", "-Wl,-rpath,#{BUILD}")

# The CPU time that record takes beyond the program's own.
def finishing_seconds(*arguments)
  before = Process.times
  Bench.output(CHIRI, "record", "-q", "--", MANY, *arguments)
  after = Process.times
  facts = JSON.parse(Bench.output(CHIRI, "info", "--json")).fetch("facts")
  whole = after.cutime + after.cstime - before.cutime - before.cstime
  whole - (facts.values_at("user_ns", "system_ns").sum / 1e9)
end

def growth(title, interface, *places)
  times = Bench.medians(5, few: -> { finishing_seconds(interface, 100_000, *places) },
                           many: -> { finishing_seconds(interface, 1_000_000, *places) })
  Bench.compare("Finishing a profile of 1,000,000 functions #{title}", times[:many],
                "with 100,000", times[:few], unit: "s", at_most: 12)
end

def naming
  cost = ->(*command) { -> { Float(Bench.output(*command, 1_000_000, 10_000)) } }
  times = Bench.medians(5, idle: cost.call(MANY, "api"), map: cost.call(MANY, "map"),
                           recorded: cost.call(CHIRI, "record", "-q", "--", MANY, "api"))
  peer = "a buffered line of a perf map"
  Bench.compare("Registering a function with no profile running", times[:idle], peer, times[:map],
                unit: "ns", at_most: 1)
  Bench.compare("The same under chiri record", times[:recorded], peer, times[:map], unit: "ns")
end

Bench.in_scratch_folder do
  growth "from chiri/jit.h", "api"
  growth "from chiri/jit.h, at 1,000 addresses", "api", 1000
  growth "from a perf map", "map"
  naming
end
