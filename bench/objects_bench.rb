# Counting Ruby's objects, beside ObjectSpace.trace_object_allocations, in time added to the bare run.
require_relative "support"
require_relative "../tests/scenario/support/rubies"

# The program times its own work, so that neither side's start or report is counted.
TIMED = <<~RUBY.freeze
  require "objspace"
  traced, depth, ARGV[0..] = ARGV[0] == "traced", Integer(ARGV[1]), ARGV[2..]
  def now = Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
  def beneath(depth) = depth.zero? ? load(ARGV.shift) : beneath(depth - 1)
  start = now
  traced ? ObjectSpace.trace_object_allocations { beneath(depth) } : beneath(depth)
  puts now - start
RUBY

RECORD = [CHIRI, "record", "-q", "-m", "objects"].freeze
PEER = "trace_object_allocations".freeze

def added_seconds(ruby, depth, *program)
  run = lambda do |prefix, tracing|
    -> { Float(Bench.output(*prefix, *ruby.command, "-e", TIMED, tracing, depth, *program).lines.last) }
  end
  times = Bench.medians(5, bare: run[[], "bare"], peer: run[[], "traced"],
                           exact: run[[*RECORD, "--exact", "--"], "bare"],
                           sampled: run[[*RECORD, "--"], "bare"])
  times.transform_values { _1 - times[:bare] }
end

def compare(title, added, at_most: nil)
  Bench.compare("Time added to #{title}, exact", added[:exact], PEER, added[:peer], unit: "s", at_most:)
  Bench.compare("The same, sampled", added[:sampled], PEER, added[:peer], unit: "s")
end

Bench.in_scratch_folder do
  boxed_vm = [File.join(ROOT, "tests/workloads/boxed_vm.rb"), 200_000]
  [Rubies.fastest.first, Rubies.fastest.last].uniq.each do |ruby|
    compare("boxed_vm.rb on #{ruby}", added_seconds(ruby, 0, *boxed_vm), at_most: 1 / 2.5)
  end
  # chiri takes each object's whole stack, and its peer only the line.
  compare("boxed_vm.rb, 100 frames deeper", added_seconds(Rubies.fastest.last, 100, *boxed_vm))
end
