"""Progress and notes, on standard error so that standard output stays data."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn, TimeRemainingColumn

_LOG_EVERY_SECONDS = 30
console = Console(stderr=True, markup=False, emoji=False, highlight=False)


def note(message: str) -> None:
    console.print(message, soft_wrap=True)


@contextmanager
def progress(title: str, total: int) -> Iterator[Callable[..., None]]:
    """Yield `advance(steps=1)`. A terminal gets a bar, and a log an occasional line."""
    if console.is_terminal:
        label = TextColumn("{task.description}", markup=False)
        columns = (label, BarColumn(), MofNCompleteColumn(), TimeRemainingColumn())
        with Progress(
            *columns,
            console=console,
            transient=True,
            redirect_stdout=False,
            speed_estimate_period=600,
        ) as bar:
            task = bar.add_task(title, total=total)
            yield lambda steps=1: bar.advance(task, steps)
        return

    began = logged = time.monotonic()
    done = 0

    def advance(steps: int = 1) -> None:
        nonlocal done, logged
        done += steps
        if done and (now := time.monotonic()) - logged >= _LOG_EVERY_SECONDS:
            logged = now
            left = timedelta(seconds=round((now - began) / done * (total - done)))
            note(f"{title}: {done}/{total}, {left} left")

    yield advance
