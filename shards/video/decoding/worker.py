"""The worker's side: it runs one generator at a time, a step for each request.

A request is a generator function with its arguments, NEXT or CLOSE. Each gets one reply, after any
number of ALIVE. They travel as pickles between cfi's own processes; no file is ever unpickled.
"""

import os
import pickle
import signal
import sys
import threading
import time
import traceback
from collections.abc import Generator
from contextlib import suppress
from enum import Enum, auto
from queue import SimpleQueue
from typing import IO, Any

from cfi.base.errors import CfiError, VideoError
from cfi.shards.video.sources import pulse

MAX_MEMORY_BYTES = 8 * 2**30
_ALIVE_EVERY_SECONDS = 0.2


class Word(Enum):
    NEXT = auto()
    CLOSE = auto()
    ALIVE = auto()
    DONE = auto()


def send(pipe: IO[bytes], message: object) -> None:
    pickle.dump(message, pipe, pickle.HIGHEST_PROTOCOL)
    pipe.flush()


def serve() -> None:
    # A scheduler signals every process of a job. The parent needs its decoders until it has saved.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    _limit_resources()
    incoming, outgoing = _take_over(0, "rb"), _take_over(1, "wb")
    _widen(outgoing)
    requests: SimpleQueue[Any] = SimpleQueue()
    threading.Thread(target=_listen, args=(incoming, requests), daemon=True).start()
    spoke = time.monotonic()

    def say(message: object) -> None:
        nonlocal spoke
        try:
            send(outgoing, message)
        except OSError:  # the parent is gone
            os._exit(0)
        spoke = time.monotonic()

    def show_life() -> None:
        if time.monotonic() - spoke > _ALIVE_EVERY_SECONDS:
            say(Word.ALIVE)

    pulse.listeners.append(show_life)
    while True:
        match requests.get():
            case task, arguments:
                steps: Generator[object, None, None] = task(*arguments)
                say(None)
            case Word.NEXT:
                say(_step(steps))
            case Word.CLOSE:
                steps.close()
                say(None)


def _step(steps: Generator[object, None, None]) -> object:
    try:
        return next(steps, Word.DONE)
    except CfiError as error:
        return error
    except MemoryError:
        return VideoError(f"it needs more memory than a decoder has ({MAX_MEMORY_BYTES >> 30} GiB)")
    except Exception as error:
        # Its text may hold the path, and reasons are stored in files that get shared.
        failure = VideoError(f"the decoder failed on it ({type(error).__name__})")
        failure.add_note(traceback.format_exc())
        return failure


def _listen(incoming: IO[bytes], requests: SimpleQueue[Any]) -> None:
    """The pipe closes however the parent ends. This thread sees it even while a decode hangs."""
    try:
        with suppress(EOFError):
            while True:
                requests.put(pickle.load(incoming))
    finally:
        os._exit(0)


def _take_over(descriptor: int, mode: str) -> IO[bytes]:
    """Standard input or output, out of the reach of a library that reads or prints."""
    pipe = os.fdopen(os.dup(descriptor), mode)
    os.dup2(os.open(os.devnull, os.O_RDWR), descriptor)
    return pipe


def _widen(pipe: IO[bytes]) -> None:
    """So that a usual window passes in two pieces, not twenty."""
    if sys.platform == "linux":
        import fcntl

        with suppress(OSError):
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 2**20)


def _limit_resources() -> None:
    if sys.platform == "linux":  # macOS accepts a limit on memory, and ignores it
        import resource

        for kind, most in ((resource.RLIMIT_DATA, MAX_MEMORY_BYTES), (resource.RLIMIT_CORE, 0)):
            given, ceiling = resource.getrlimit(kind)
            if not 0 <= given <= most:
                resource.setrlimit(kind, (most, ceiling))
