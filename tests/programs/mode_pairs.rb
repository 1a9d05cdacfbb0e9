# Allocates often but briefly, computes for long without allocating, and sleeps. `allocate` makes
# 300 strings of 64 KiB and keeps a third, `compute` has nearly all the CPU time, and `nap` has 100 ms.
KEPT = Array.new(100)

def allocate(round) = KEPT[round % 100] = String.new(capacity: 65_536)

def compute
  count = 0
  count += 1 while count < 60_000
end

def work
  300.times do |round|
    allocate(round)
    compute
  end
end

def nap = sleep(0.1)

work
nap
