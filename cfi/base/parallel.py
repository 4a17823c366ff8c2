"""Overlapping of decoding with arithmetic."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")

IO_THREADS = 8  # for work that mostly waits for a disk or a network
_BURST = 8


def prefetch(work: Callable[[T], R], items: Iterable[T], *, workers: int) -> Iterator[R]:
    """`map(work, items)` in order, with threads a bounded way ahead. 0 workers runs inline.

    Threads suffice because PyAV, Pillow and torch release the GIL.
    """
    if workers == 0:
        yield from map(work, items)
        return
    pool = ThreadPoolExecutor(workers)
    pending: deque[Future[R]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > workers:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def in_bursts(work: Callable[[T], R], items: Iterable[T], *, workers: int) -> Iterator[R]:
    """Like `prefetch`, but the threads and the caller take turns.

    A model on a CPU waits for its slowest core at every step, so it must not share one.
    """
    remaining = iter(items)
    while burst := list(islice(remaining, max(_BURST, workers) if workers else 1)):
        yield from list(prefetch(work, burst, workers=workers))


def decoding_workers(workers: int | None) -> int:
    """`workers`, or else one for each core, up to 8."""
    return min(8, os.cpu_count() or 1) if workers is None else workers
