# Of one_round's 400 ms, the heavy line takes half, and the light line and sift a quarter each.
# With an argument, it first prints a line, reads one, and works for 100 ms.
import itertools
import sys
import time


def batches(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        yield itertools.repeat(None, 20_000)


def steps(seconds): return itertools.chain.from_iterable(batches(seconds))


class Mill:
    @staticmethod
    def grind(x=1):
        for _ in steps(0.2): x = x * 3 & 63 ^ 5  # heavy
        for _ in steps(0.1): x = x * 3 & 63 ^ 5  # light


def one_round():
    def sift(x=1):
        for _ in steps(0.1): x = x * 3 & 63 ^ 5

    Mill.grind()
    sift()


if sys.argv[1:]:
    print(flush=True)
    input()
    sum(1 for _ in steps(0.1))
one_round()
