# Keeps 20 MB in each of the labelled lines. Between the small objects that it keeps, it makes three
# times as many that it does not. With an argument, it uses numpy too.
import mmap
import os
import sys


def keep_small():
    kept = None
    for _ in range(50_000):
        garbage = bytes(size), bytes(size), bytes(size)  # garbage
        kept = kept, bytes(size - 56)  # small
    return kept


def keep_large():
    return bytearray(20_000_000)  # large


def keep_mapped():
    maps = []
    for _ in range(19):
        maps.append(mmap.mmap(-1, 1 << 20))  # mapped
    return maps


def keep_array():
    return numpy.zeros(2_500_000)  # array


size = 400 - sys.getsizeof(b"")
kept = [keep_small(), keep_large(), keep_mapped()]
if len(sys.argv) > 1:
    import numpy
    kept.append(keep_array())
os._exit(0)
