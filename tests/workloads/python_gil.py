# crunch works for 200 ms, while serve wakes every millisecond and must wait for the GIL. With an
# argument, crunch prints a line and never ends, and serve never gets the GIL.
import ctypes
import sys
import threading
import time


def crunch():
    if sys.argv[1:]:
        sys.setswitchinterval(1000)
        time.sleep(0.05)
        ctypes.PyDLL(None).write(1, b"\n", 1)  # keeps the GIL
    end = time.thread_time() + (1e6 if sys.argv[1:] else 0.2)
    while time.thread_time() < end:
        for _ in range(20_000): pass


def serve():
    while busy.is_alive():
        time.sleep(0.001)


busy = threading.Thread(target=crunch)
busy.start()
serve()
