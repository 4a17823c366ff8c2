"""Tasks that misbehave in a decoding worker. Like the real ones, they import no torch."""

import ctypes
import sys
import time

import numpy as np

from cfi.shards.video.decoding import tasks
from cfi.shards.video.sources import pulse


def count_slowly(path, seconds_a_packet):
    pulse.listeners.append(lambda: time.sleep(seconds_a_packet))
    try:
        yield from tasks.count(path)
    finally:
        pulse.listeners.pop()


def windows_or_crash(path, *arguments):
    if path.name == "3.mp4":
        ctypes.string_at(0)
    yield from tasks.windows(path, *arguments)


def hang(path):
    print("hanging", file=sys.stderr, flush=True)
    yield time.sleep(120)


def reserve(path, size):
    yield np.empty(size, np.uint8).size


def fail(path):
    yield {}[path]


def modules(path):
    yield set(sys.modules)
