"""What a detector says of one video."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Span:
    start: float  # seconds
    end: float
    score: float


@dataclass(frozen=True, kw_only=True)
class Prediction:
    path: str
    score: float
    verdict: Literal["real", "generated"]
    threshold: float
    calibrated: bool
    false_alarm_rate: float | None
    flagged: tuple[tuple[float, float], ...]  # the seconds whose windows pass the threshold
    windows: tuple[Span, ...]
    caution: str | None


def flagged_seconds(windows: tuple[Span, ...], threshold: float) -> tuple[tuple[float, float], ...]:
    """Windows above `threshold`, joined where they touch."""
    spans: list[tuple[float, float]] = []
    for window in windows:
        if window.score > threshold:
            touches = spans and window.start <= spans[-1][1] + 1e-6
            spans.append((spans.pop()[0] if touches else window.start, window.end))
    return tuple(spans)
