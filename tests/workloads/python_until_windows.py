# Keeps 5 MB, and works now and then until the folder that it is given has a window from after that.
# Prints its name.
import glob
import sys
import time


def keep(): return bytearray(5_000_000)


def work():
    for _ in range(1_000_000): pass


def windows(): return sorted(glob.glob(f"{sys.argv[1]}/*.chiri"))


kept = keep()
wanted = len(windows()) + 2
while len(windows()) < wanted:
    work()
    time.sleep(0.05)
print(windows()[-1])
