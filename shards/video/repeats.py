"""Repeated frames, which give away a clip that was made at a lower rate than it is stored at."""

import numpy as np

from cfi.base.files import StrPath
from cfi.shards.video.decoding import tasks
from cfi.shards.video.decoding.pool import isolated
from cfi.shards.video.sampling import check_seconds

_CELLS = 32
# A change is the largest in any cell's mean luma, in levels of 255.
_NOISE_LEVELS = 2
# A coarse encoder goes on refining a repeated frame: a small change beside a far larger one.
_COARSE_NOISE_LEVELS = 10
_COARSE_SHARE = 1 / 6


def repeated_share(path: StrPath, seconds: float | None = 2.0) -> float:
    """The share of the frames of the first `seconds` that repeat the one before.

    A single frame gives 1. So does a frozen clip, less any keyframes that flicker.
    """
    check_seconds(seconds)
    (cells,) = isolated(tasks.thumbnails, path, seconds, _CELLS)
    if len(cells) == 1:
        return 1.0
    change = np.abs(np.diff(cells, axis=0)).max(axis=(1, 2))
    nearby = np.lib.stride_tricks.sliding_window_view(np.pad(change, 2), 5).max(axis=1)
    noise = (_COARSE_SHARE * nearby).clip(_NOISE_LEVELS, _COARSE_NOISE_LEVELS)
    return float((change <= noise).mean())
