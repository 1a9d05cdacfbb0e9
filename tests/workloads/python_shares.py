# Of one_round's time, the heavy line takes half, and the light line and sift a quarter each.
# Argument: rounds, of some 10 ms each. With 0, it prints a line and runs until it is killed.
import itertools
import sys

STEPS = 60_000


class Mill:
    @staticmethod
    def grind(repeat=itertools.repeat):
        x = 1
        for _ in repeat(None, 2 * STEPS): x = x * 3 & 63 ^ 5  # heavy
        for _ in repeat(None, STEPS): x = x * 3 & 63 ^ 5  # light


def one_round():
    def sift(repeat=itertools.repeat):
        x = 1
        for _ in repeat(None, STEPS): x = x * 3 & 63 ^ 5

    Mill.grind()
    sift()


rounds = int(sys.argv[1])
if not rounds:
    print(flush=True)
for _ in range(rounds) if rounds else itertools.count():
    one_round()
