# Does everything at once that makes CPython hard to sample: threads that come and go, generators,
# coroutines, code that is made and freed, exceptions, finalizers, work without the GIL, callbacks on
# threads of C's, deep recursion, forks, and daemon threads at exit.
# Argument: seconds. Checks its own results, and prints ok.
import asyncio
import ctypes
import gc
import hashlib
import os
import sys
import threading
import time
import warnings
import weakref

warnings.simplefilter("ignore", DeprecationWarning)
sys.setswitchinterval(0.0005)
sys.setrecursionlimit(4000)
libc = ctypes.CDLL(None)
BLOCK = bytes(200_000)


def check(condition):
    if not condition:
        print("FAIL", sys._getframe(1).f_lineno, flush=True)
        os._exit(1)


def fib(n): return n if n < 2 else fib(n - 1) + fib(n - 2)
def descend(depth): return next(map(descend, [depth - 1])) if depth else fib(12)
def recurse(depth): return recurse(depth - 1) + 1 if depth else 0


def numbers(depth):
    try:
        yield from numbers(depth - 1) if depth else range(20)
    except KeyError:
        yield -1


def use_generators():
    check(sum(numbers(10)) == 190)
    thrown = numbers(5)
    next(thrown)
    check(thrown.throw(KeyError()) == -1)
    check(descend(30) == 144 and recurse(3000) == 3000)


def use_coroutines():
    async def one(n):
        await asyncio.sleep(0)
        return fib(n)

    async def every():
        return await asyncio.gather(*map(one, range(10)))

    check(sum(asyncio.run(every())) == 88)


def use_exec():
    for number in range(20):
        names = {"fib": fib}
        exec(f"class Made:\n def __init__(self): self.value = fib(8) + {number}\ndef made(): return Made()", names)
        watcher = weakref.ref(names["made"].__code__, lambda _: fib(5))
        check(names.pop("made")().value == 21 + number and watcher() is None)


class Finalized:
    def __del__(self): fib(6)


def use_finalizers():
    for _ in range(50):
        cycle = Finalized()
        cycle.itself = cycle
        try:
            int("none")
        except ValueError as error:
            check(error.__traceback__.tb_frame.f_code.co_name == "use_finalizers")
    gc.collect(1)


@ctypes.CFUNCTYPE(ctypes.c_void_p, ctypes.c_void_p)
def on_thread_of_c(_): check(fib(12) == 144)


def use_c():
    thread = ctypes.c_ulong()
    check(libc.pthread_create(ctypes.byref(thread), None, on_thread_of_c, None) == 0)
    check(len(hashlib.sha256(BLOCK).digest()) == 32)
    libc.pthread_join(thread, None)


def use_fork():
    child = os.fork()
    if child == 0:
        os._exit(fib(14) - 377)
    check(os.waitpid(child, 0)[1] == 0)


def hash_for_ever(depth):
    while not depth:
        hashlib.md5(BLOCK)
    hash_for_ever(depth - 1)


end = time.monotonic() + float(sys.argv[1])
while time.monotonic() < end:
    threads = [threading.Thread(target=use) for use in (use_generators, use_coroutines, use_exec, use_finalizers, use_c)]
    for thread in threads:
        thread.start()
    use_generators()
    for thread in threads:
        thread.join()
    use_fork()
for _ in range(2):
    threading.Thread(target=hash_for_ever, args=[500], daemon=True).start()
time.sleep(0.02)
print("ok")
