"""Timing sides in turn, and a row of the table."""

import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import torch
from torch import Tensor
from torch.utils.flop_counter import FlopCounterMode

from cfi.base.devices import pick_dtype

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
    """Each side's best time. They take turns, so that a busy machine slows all alike."""
    runs: list[list[Timed]] = [[] for _ in sides]
    for _ in range(rounds):
        for own, side in zip(runs, sides, strict=True):
            began = time.perf_counter()
            result = side()
            if torch.accelerator.is_available():
                torch.accelerator.synchronize()
            own.append(Timed(time.perf_counter() - began, result))
    return [min(own, key=lambda timed: timed.seconds) for own in runs]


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
    return 2 * side**3 / race(lambda: matrix @ matrix, rounds=10)[0].seconds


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
