# Spends some 20 ms in each kind of frame. Argument: the library of programs/python_callback.c.
import asyncio
import ctypes
import gc
import multiprocessing
import os
import sys
import threading
import time


def burn(seconds=0.02):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        sum(range(20_000))


def in_generator():
    burn()
    yield


def delegate():
    yield from in_generator()


async def in_coroutine():
    await asyncio.sleep(0)
    burn()


async def task():
    await in_coroutine()


def in_thread(): burn()
def in_fork(): burn()
def in_process(): burn()
def größe_大小(): burn()
def at_bottom(): burn()
def descend(depth): return descend(depth - 1) if depth else at_bottom()
def call_c(): library.c_outer(ctypes.CFUNCTYPE(None)(called_back))
def called_back(): library.c_inner()


class Widget:
    """Not a scope:
def misleading():
    """

    class Part:
        def __init__(self):
            burn()


def collect():
    heap = [[] for _ in range(100_000)]
    end = time.thread_time() + 0.04
    while time.thread_time() < end:
        gc.collect()
    return heap


library = ctypes.CDLL(sys.argv[1])
if os.fork() == 0:
    in_fork()
    os._exit(0)
os.wait()
for worker in (multiprocessing.get_context("fork").Process(target=in_process), threading.Thread(target=in_thread)):
    worker.start()
    worker.join()
list(delegate())
asyncio.run(task())
größe_大小()
Widget.Part()
call_c()
collect()
sys.setrecursionlimit(5000)
descend(2500)
