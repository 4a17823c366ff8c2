"""What every kind of video offers."""

from collections.abc import Iterator, Sequence
from typing import Protocol

import numpy as np

from cfi.base.errors import VideoError
from cfi.shards.video.pictures import Picture
from cfi.shards.video.sampling import Times, VideoInfo

MAX_HOURS = 48


class Source(Protocol):
    duration: float

    @property
    def info(self) -> VideoInfo: ...

    def times(self, start: float, end: float) -> Times:
        """The rising times of a run of frames that covers `start` to `end`."""

    def pictures(self, times: Sequence[float]) -> Iterator[Picture]:
        """The frames at `times`, which rise and come from `self.times`."""

    def count(self) -> int:
        """Decode every frame, and say how many there are."""

    def close(self) -> None: ...


def check_duration(seconds: float) -> None:
    if seconds > MAX_HOURS * 3600:
        raise VideoError(f"it lasts {seconds / 3600:.0f} hours, over the limit of {MAX_HOURS}")


def frame_rate(times: Times, duration: float, stated: float | None = None) -> float:
    """The steady rate if most frames keep to one, or else the average."""
    gaps = np.diff(times)
    steady = gaps[np.abs(gaps - np.median(gaps)) < 0.002] if len(gaps) else gaps
    if not len(steady) or len(steady) < 0.75 * len(gaps):
        return len(times) / duration
    # The header's rate is free of timestamp rounding, so it is preferred where it is true.
    if stated and abs(steady.sum() - len(steady) / stated) < 0.002:
        return stated
    return round(1 / float(steady.mean()), 4)
