"""Which frames of a video to take, and what comes back."""

import math
from dataclasses import dataclass
from numbers import Integral, Real
from typing import TYPE_CHECKING, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from cfi.base.errors import CfiError, VideoError, unknown

if TYPE_CHECKING:
    from torch import Tensor

Fit = Literal["crop", "squash", "square", "short", "native"]
Times = NDArray[np.float64]

MAX_FRAMES = 1024
MAX_SIZE = 4096
MIN_SECONDS, MAX_SECONDS = 0.01, 600
MAX_WINDOW_PIXELS = 2**30

# Containers round timestamps to as little as 1/600 s. A frame this close counts as on time.
ROUNDING_SECONDS = 0.0025


def check_seconds(seconds: float | None) -> None:
    if seconds is not None and not (
        isinstance(seconds, Real) and MIN_SECONDS <= seconds <= MAX_SECONDS
    ):
        raise CfiError(f"seconds is {seconds!r}. Give {MIN_SECONDS} to {MAX_SECONDS}.")


@dataclass(frozen=True)
class Sampling:
    """`frames` frames over `seconds`, or over the whole video if that is None, fitted to `size`.

    crop: short side to `size`, then the centre square. short: the same without the crop.
    squash: both sides to `size`. square: the centre square, then Pillow's bicubic resize.
    native: the centre square of `size` at the video's own scale, or at 1080p if that is less.
    """

    frames: int = 8
    seconds: float | None = 2.0
    size: int = 224
    fit: Fit = "crop"

    def __post_init__(self) -> None:
        for name, most in (("frames", MAX_FRAMES), ("size", MAX_SIZE)):
            value = getattr(self, name)
            if not isinstance(value, Integral) or not 1 <= int(value) <= most:
                raise CfiError(f"{name} is {value!r}. Give a whole number from 1 to {most}.")
        check_seconds(self.seconds)
        if self.fit not in get_args(Fit):
            raise unknown("fit", str(self.fit), get_args(Fit))
        if self.frames * self.size**2 > MAX_WINDOW_PIXELS:
            raise CfiError(
                f"{self.frames} frames of size {self.size} pass the limit of "
                f"{MAX_WINDOW_PIXELS:,} pixels a window. Lower frames or size."
            )


@dataclass(frozen=True)
class VideoInfo:
    """A video as it is displayed. `duration` is in seconds and `bit_rate` in bits a second."""

    width: int
    height: int
    fps: float
    duration: float
    codec: str
    bit_rate: int | None


@dataclass(frozen=True)
class Window:
    """uint8 `pixels` (T, C, H, W). All times are seconds from the video's first frame."""

    pixels: "Tensor"
    times: tuple[float, ...]
    start: float
    end: float
    info: VideoInfo


def window_starts(duration: float, seconds: float | None, limit: int | None = None) -> list[float]:
    """Back-to-back windows from 0, and one aligned to the end if half a window is left over.

    With `limit`, at most that many of them, evenly spread, the first at 0.
    """
    check_seconds(seconds)
    if limit is not None and limit < 1:
        raise CfiError(f"The limit on windows is {limit}. Give 1 or more.")
    if seconds is None:
        return [0.0]
    whole = max(1, math.floor((duration + ROUNDING_SECONDS) / seconds))
    count = whole + (duration + ROUNDING_SECONDS - whole * seconds >= seconds / 2)
    kept = np.linspace(0, count - 1, min(count, limit or count)).round()
    return [float(index * seconds if index < whole else duration - seconds) for index in kept]


def window_span(duration: float, seconds: float | None, start: float) -> tuple[float, float]:
    """The start and end of the part of a window that the video has."""
    if not isinstance(start, Real) or not 0 <= start < math.inf:
        raise CfiError(f"start is {start!r}. Give a number of seconds, 0 or more.")
    if start >= duration:
        raise VideoError(f"the video ends at {duration:.2f} s, so nothing starts at {start:g} s")
    return float(start), duration if seconds is None else min(duration, start + seconds)


def on_display(times: Times, moments: Times) -> NDArray[np.intp]:
    """For each of `moments`, the index of the frame on display, given each frame's time."""
    early = np.minimum(ROUNDING_SECONDS, np.diff(times, prepend=-np.inf) / 4)
    return (np.searchsorted(times - early, moments, side="right") - 1).clip(min=0)


def shown_between(times: Times, start: float, end: float) -> Times:
    """The times of the frames on display from `start` until just before `end`."""
    first = on_display(times, np.array([start]))[0]
    return times[first : max(first + 1, np.searchsorted(times, end - 1e-6))]


def choose(times: Times, sampling: Sampling, start: float, end: float) -> NDArray[np.intp]:
    """Which of the frames shown from `start` to `end`, at `times`, `sampling` takes."""
    steps = np.arange(sampling.frames)
    if sampling.seconds is not None:
        return on_display(times, start + steps * (end - start) / sampling.frames)
    if len(times) < sampling.frames:
        return np.minimum(steps, len(times) - 1)
    return np.linspace(0, len(times) - 1, sampling.frames, dtype=np.intp)
