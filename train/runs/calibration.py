"""From logits to probabilities, and from a false-alarm rate to a threshold."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, FiniteFloat

from cfi.base.errors import CfiError
from cfi.settings.section import Rate

DEFAULT_RATE = 0.05
_ROUNDING = 1e-9

Origin = Literal["validation", "out-of-fold", "own videos"]


def reals_needed(rate: float) -> int:
    """A new real video passes the highest of n others with probability 1 / (n + 1)."""
    return max(1, math.ceil(1 / rate - 1 - _ROUNDING))


def check_rate(rate: float, reals: int) -> None:
    if not 0 < rate < 1:
        raise CfiError(f"A false-alarm rate of {rate:g} is no share. For 1%, give 0.01.")
    if reals < reals_needed(rate):
        raise CfiError(
            f"A false-alarm rate of {rate:g} needs the scores of {reals_needed(rate)} real videos, "
            f"and there are {reals}. Ask for {math.ceil(1e4 / (reals + 1)) / 1e4:g} or more, or "
            "run `cfi calibrate` on more real videos."
        )


@dataclass(frozen=True)
class Curve:
    """Platt scaling: the probability of being generated, where half of all videos are."""

    slope: Annotated[FiniteFloat, Field(gt=0)] = 1.0
    offset: FiniteFloat = 0.0

    def __call__(self, logit: float) -> float:
        return math.exp(-np.logaddexp(0, -(self.slope * logit + self.offset)))

    @classmethod
    def fit(cls, reals: Sequence[float], fakes: Sequence[float]) -> "Curve":
        from sklearn.linear_model import LogisticRegression

        logits = np.array([*reals, *fakes])
        centre, spread = logits.mean(), logits.std() or 1.0
        # Its penalty keeps a few well-separated clips from giving certainty.
        model = LogisticRegression(class_weight="balanced")
        model.fit((logits[:, None] - centre) / spread, [0] * len(reals) + [1] * len(fakes))
        slope = max(model.coef_.item(), 0.01) / spread  # the order of the scores is never turned
        return cls(float(slope), float(model.intercept_.item() - slope * centre))


@dataclass(frozen=True, kw_only=True)
class Calibration:
    false_alarm_rate: Rate
    origin: Origin
    curve: Curve | None  # None if there were no generated clips to fit one to
    real_logits: Annotated[list[FiniteFloat], Field(min_length=1)]  # of videos not trained on

    @classmethod
    def fit(
        cls,
        reals: Sequence[float],
        fakes: Sequence[float],
        *,
        rate: float | None,
        origin: Origin,
        curve: Curve | None = None,
    ) -> "Calibration":
        """Without a `rate`: 5%, or the lowest that so few reals support. `curve` is a fallback."""
        rate = max(DEFAULT_RATE, 1 / (len(reals) + 1)) if rate is None else rate
        check_rate(rate, len(reals))
        curve = Curve.fit(reals, fakes) if fakes else curve
        return cls(false_alarm_rate=rate, origin=origin, curve=curve, real_logits=sorted(reals))

    def threshold_logit(self, rate: float) -> float:
        """At most `rate` of real videos like these are expected to score above it."""
        check_rate(rate, len(self.real_logits))
        rank = math.floor(rate * (len(self.real_logits) + 1) + _ROUNDING)
        return sorted(self.real_logits)[-min(max(rank, 1), len(self.real_logits))]
