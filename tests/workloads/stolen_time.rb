# What stolen_time.c is for native code: spins on the clock some 40 Ruby frames deep, through blocks
# and methods written in C, and adds up the interruptions. Prints the share of time lost, in percent,
# as the median of ten stretches of 100 ms. Gaps over 500 us, or over as many as the argument
# says, are another process's turn.
LONGEST_NS = (ARGV.grep(/\A\d+\z/).first || 500).to_i * 1000

def now_ns = Process.clock_gettime(Process::CLOCK_MONOTONIC, :nanosecond)

def spin
  lost = 0
  start = before = now_ns
  while before - start < 100_000_000
    now = now_ns
    lost += now - before if now - before > 1_500 && now - before < LONGEST_NS
    before = now
  end
  lost
end

def descend(depth) = depth.zero? ? spin : [depth].sum { pass(_1 - 1) }
def pass(depth) = descend(depth)

puts format("%.2f", Array.new(10) { descend(10) }.sort[5] / 1e6)
