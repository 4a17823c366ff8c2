"""Timing sides in turn, and a row of the table."""

import pickle
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from multiprocessing import get_context
from typing import TypeVar

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from cfi.base.devices import pick_dtype

T = TypeVar("T")

HEADER = (
    "| Work | Baseline | cfi | Speed-up | From the shell | Of the limit | Results differ by |\n"
    "|---|---:|---:|---:|---:|---:|---:|"
)
LIBRARIES = "import av, peft, typer; from transformers import Dinov2Model"


@dataclass(frozen=True)
class Timed:
    seconds: float
    result: object = None


def race(*sides: Callable[[], object], rounds: int = 1) -> list[Timed]:
    """Each side's best time. They take turns, so that a busy machine slows all alike.

    A side that returns a `Timed` has timed itself.
    """
    runs: list[list[Timed]] = [[] for _ in sides]
    for _ in range(rounds):
        for own, side in zip(runs, sides, strict=True):
            began = time.perf_counter()
            result = side()
            if torch.accelerator.is_available():
                torch.accelerator.synchronize()
            seconds = time.perf_counter() - began
            own.append(result if isinstance(result, Timed) else Timed(seconds, result))
    return [min(own, key=lambda timed: timed.seconds) for own in runs]


def apart(work: Callable[..., T], *arguments: object) -> T:
    """Call it in a new process, since cfi tunes the memory allocator of this one."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return pickle.loads(process.submit(_pickled, work, *arguments).result())


def _pickled(work: Callable[..., object], *arguments: object) -> bytes:
    """Plain bytes: torch would hand tensors over in the memory of a process that then ends."""
    return pickle.dumps(work(*arguments))


@contextmanager
def one_thread() -> Iterator[int]:
    """Yields how many there were."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    yield threads
    torch.set_num_threads(threads)


def python(*words: object) -> None:
    subprocess.run([sys.executable, *map(str, words)], check=True, capture_output=True)


@cache
def import_seconds() -> float:
    return race(lambda: python("-c", LIBRARIES), rounds=2)[0].seconds


@cache
def peak(device: torch.device) -> float:
    """Operations a second in large matrix products, in the precision that cfi picks."""
    side = 2048 if device.type == "cpu" else 8192
    matrix = torch.randn(side, side, device=device).to(pick_dtype("auto", device))
    with one_thread() as threads:  # on shared machines, threads slow each other now and then
        (product,) = race(lambda: matrix @ matrix, rounds=20)
    return 2 * side**3 / product.seconds * (threads if device.type == "cpu" else 1)


def arithmetic(work: Callable[[], object], device: torch.device) -> float:
    """The seconds that the products and convolutions of `work` would take at the peak."""
    with FlopCounterMode(display=False) as counter:
        work()
    return counter.get_total_flops() / peak(device)


def row(
    work: str, plain: Timed, ours: Timed, *, shell: Timed | None = None, limit: float | None = None
) -> str:
    """From the shell, the baseline is charged the import of the libraries too."""
    cells = [work, f"{plain.seconds:.3g} s", f"{ours.seconds:.3g} s"]
    cells.append(f"{plain.seconds / ours.seconds:.1f}×")
    cells.append(f"{(plain.seconds + import_seconds()) / shell.seconds:.1f}×" if shell else "")
    cells.append(f"{limit / ours.seconds:.0%}" if limit else "")
    if isinstance(plain.result, Tensor) and isinstance(ours.result, Tensor):
        expected, found = plain.result.cpu().float(), ours.result.cpu()
        found = found / 255 if found.dtype == torch.uint8 else found
        apart = float((found - expected).norm() / expected.norm())
        if not apart < 0.2:
            raise SystemExit(f"{work}: the two sides' results differ by {apart:.0%}.")
        cells.append(f"{apart:.1%}")
    return f"| {' | '.join([*cells, ''][:7])} |"
