# Exact call counts, beside ruby-prof and uftrace, in time added to the bare run.
require_relative "support"

FIB = "def fib(n) = n < 2 ? n : fib(n - 1) + fib(n - 2)".freeze

# The program times its own work, so that neither side's start or report is counted.
def ruby_seconds(prefix, work)
  clock = "def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)"
  script = "#{FIB}; #{clock}; start = now; #{work}; print now - start"
  -> { Float(Bench.output(*prefix, "-e", script)) }
end

def ruby_calls
  times = Bench.medians(7, bare: ruby_seconds(%w[ruby], "fib(29)"),
                           chiri: ruby_seconds([CHIRI] + %w[record -q -m calls -- ruby], "fib(29)"),
                           peer: ruby_seconds(%w[ruby -rruby-prof], "RubyProf::Profile.profile { fib(29) }"))
  Bench.compare("Time added to fib(29) in Ruby", times[:chiri] - times[:bare], "ruby-prof", times[:peer] - times[:bare],
                unit: "s", at_most: 1 / 3.5)
end

def native_calls
  traced = Bench.program("programs/traced_calls.cc", "-finstrument-functions")
  times = Bench.medians(5, bare: -> { Bench.seconds(traced, 32) },
                           chiri: -> { Bench.seconds(CHIRI, *%w[record -q -m calls --], traced, 32) },
                           peer: -> { Bench.seconds(*%w[uftrace record --no-libcall], traced, 32) })
  Bench.compare("Time added to fib(32) in C++", times[:chiri] - times[:bare], "uftrace", times[:peer] - times[:bare],
                unit: "s", at_most: 0.5)
  trace_bytes = Dir["uftrace.data/*"].sum { File.size(_1) }
  Bench.compare("Its profile", File.size("profile.chiri") / 1e6, "uftrace", trace_bytes / 1e6, unit: "MB")
end

Bench.in_scratch_folder do
  ruby_calls
  native_calls
end
