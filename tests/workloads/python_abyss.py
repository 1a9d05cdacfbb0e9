"""Works at the bottom of a recursion that is deeper than chiri follows."""
import sys
import time

DEPTH = 40_000


def at_bottom():
    end = time.process_time() + 0.3
    while time.process_time() < end:
        sum(range(1000))


def descend(depth):
    return descend(depth - 1) if depth else at_bottom()


sys.setrecursionlimit(2 * DEPTH)
descend(DEPTH)
