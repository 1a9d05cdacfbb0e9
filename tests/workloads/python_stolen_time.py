# What stolen_time.c is for native code: spins on the clock some 40 Python frames deep, through
# functions written in C, and adds up the interruptions. Prints the share of time lost, in percent, as
# the median of ten stretches of 100 ms. Long gaps count, since a profiler may stop it, but not its
# waits for a processor.
from time import monotonic_ns


def waited_ns():
    with open("/proc/thread-self/schedstat") as file:
        return int(file.read().split()[1])


def spin():
    lost = waited_ns()
    start = before = monotonic_ns()
    while before - start < 100_000_000:
        now = monotonic_ns()
        if now - before > 1_500:
            lost += now - before
        before = now
    return lost - waited_ns()


def descend(depth): return sum(hand_on(n - 1) for n in [depth]) if depth else spin()
def hand_on(depth): return descend(depth)


print(f"{sorted(descend(13) for _ in range(10))[5] / 1e6:.2f}")
