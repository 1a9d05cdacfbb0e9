# Makes, runs and frees one pair of functions after another, so that each takes the last one's addresses.
# call_N calls made_N, which has lines N % 7 + 1 and N % 7 + 2. Argument: how many.
import sys

addresses = set()
count = int(sys.argv[1])
for number in range(100, 100 + count):
    names = {}
    exec("\n" * (number % 7) + f"def made_{number}():\n  for _ in range(80_000): pass\n", names)
    exec(f"def call_{number}(): made_{number}()", names)
    addresses.add(id(names[f"made_{number}"].__code__))
    names[f"call_{number}"]()
    names.clear()
assert len(addresses) < count / 2, "the addresses were not reused"
