"""Every metric, for many weightings of the videos at once.

Weights are (B, N): row b says how often each of N videos counts in draw b. A row of ones gives the
plain figure, so a figure and its interval come from the same lines. An undefined figure is NaN.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
CALIBRATION_BINS = 10


@dataclass(frozen=True)
class Sample:
    """Videos of one class. scores: (N,), ascending. weights: (B, N)."""

    scores: Floats
    weights: Floats

    def __getitem__(self, mask: NDArray[np.bool_]) -> "Sample":
        return Sample(self.scores[mask], self.weights[:, mask])

    @cached_property
    def _below(self) -> Floats:
        return np.pad(self.weights.cumsum(axis=1), ((0, 0), (1, 0)))

    @property
    def total(self) -> Floats:
        return self._below[:, -1]

    def above(self, scores: Floats, *, or_equal: bool = False) -> Floats:
        """(B, len(scores)): the weight of the videos that score higher than each of `scores`."""
        index = np.searchsorted(self.scores, scores, side="left" if or_equal else "right")
        return self.total[:, None] - self._below[:, index]

    def flagged(self, threshold: float) -> Floats:
        return self.above(np.array([threshold]))[:, 0]

    def mean(self, values: NDArray[np.floating | np.bool_]) -> Floats:
        return (self.weights * values).sum(axis=1) / self.total


def auc(real: Sample, generated: Sample) -> Floats:
    outranked = real.above(generated.scores) + real.above(generated.scores, or_equal=True)
    return 1 - generated.mean(outranked) / (2 * real.total)


def average_precision(real: Sample, generated: Sample) -> Floats:
    hits = generated.above(generated.scores, or_equal=True)
    alarms = hits + real.above(generated.scores, or_equal=True)
    return generated.mean(hits / np.maximum(alarms, 1))


def f1(real: Sample, generated: Sample, threshold: float) -> Floats:
    hits = generated.flagged(threshold)
    return 2 * hits / (hits + real.flagged(threshold) + generated.total)


def recall_at(real: Sample, generated: Sample, false_alarm_rate: float) -> Floats:
    """The best recall of any threshold that flags at most that share of the reals."""
    rates = real.above(generated.scores, or_equal=True) / real.total[:, None]
    return generated.mean(rates <= false_alarm_rate)


def calibration_bins(sample: Sample) -> tuple[Floats, Floats]:
    """(B, bins) twice: the share of the class in each bin, and that share times its mean score."""
    edges = np.linspace(0, 1, CALIBRATION_BINS + 1)[1:-1]
    member = np.eye(CALIBRATION_BINS)[np.searchsorted(edges, sample.scores)]
    shares = sample.weights / sample.total[:, None]
    return shares @ member, (shares * sample.scores) @ member


def calibration_error(real: Sample, generated: Sample) -> Floats:
    """Expected calibration error. The classes weigh the same, whatever a benchmark's mix."""
    _, real_claim = calibration_bins(real)
    truth, generated_claim = calibration_bins(generated)
    return np.abs(real_claim + generated_claim - truth).sum(axis=1) / 2
