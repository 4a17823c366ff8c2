"""Draws of whole groups, and the intervals that follow from them."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from cfi.train.evaluation.metrics.weighted import Floats

_TAIL = 0.025
_WEIGHTS_AT_ONCE = 2_000_000


def draw_weights(
    groups: NDArray[np.intp], generated: NDArray[np.bool_], *, resamples: int, seed: int
) -> Iterator[Floats]:
    """Yield (B, N) weights: one row of ones, then `resamples` draws, a few at a time.

    groups: (N,), numbered from 0. Groups with a real video are drawn apart from the others, so that
    no draw is left without reals.
    """
    yield np.ones((1, len(groups)))
    random = np.random.default_rng(seed)
    has_real = np.bincount(groups, weights=~generated) > 0
    strata = [np.flatnonzero(mask) for mask in (has_real, ~has_real) if mask.any()]
    step = max(1, _WEIGHTS_AT_ONCE // len(groups))
    for done in range(0, resamples, step):
        counts = np.empty((min(step, resamples - done), len(has_real)))
        for row in counts:
            for members in strata:
                picks = random.integers(len(members), size=len(members))
                row[members] = np.bincount(picks, minlength=len(members))
        yield counts[:, groups]


def percentile_interval(value: float, draws: Floats) -> tuple[float, float]:
    low, high = np.nanquantile(draws, [_TAIL, 1 - _TAIL])
    return min(float(low), value), max(float(high), value)


def share_interval(value: float, draws: Floats, groups: int) -> tuple[float, float]:
    """The 95% interval of a figure between 0 and 1 that rests on so many groups.

    Every draw of a flawless result is flawless, and "0 false alarms in 20" does not mean "never".
    Such a result gets the exact binomial bound.
    """
    bound = _TAIL ** (1 / groups)
    if value == 0:
        return 0.0, 1 - bound
    if value == 1:
        return bound, 1.0
    return percentile_interval(value, draws)
