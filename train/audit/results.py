"""What an audit finds."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cfi.base.skips import Skipped

Level = Literal["good", "caution", "bad"]
LEVELS: tuple[Level, ...] = ("good", "caution", "bad")


@dataclass(frozen=True)
class Finding:
    level: Level
    topic: str
    text: str


@dataclass(frozen=True)
class Separation:
    auc: float
    alarm: bool


@dataclass(frozen=True)
class Shortcut:
    """How well one property of the files, or all together, tells generated from real."""

    name: str
    pooled: Separation
    generators: dict[str, Separation]

    @property
    def exposed(self) -> list[str]:
        return [name for name, separation in self.generators.items() if separation.alarm]

    @property
    def alarm(self) -> bool:
        return self.pooled.alarm or bool(self.exposed)


@dataclass(frozen=True)
class SourceProfile:
    """The commonest size and codec of a source, and the medians of the rest."""

    label: int
    name: str
    videos: int
    size: str
    codec: str
    fps: float | None
    duration: float | None
    bit_rate: float | None
    repeated_share: float | None


@dataclass(frozen=True)
class Duplicate:
    name: str
    other: str


@dataclass(frozen=True)
class Audit:
    """`videos` counts the dataset, `examined` the sample behind `shortcuts` and `sources`."""

    videos: int
    examined: int
    findings: list[Finding]
    shortcuts: list[Shortcut]
    sources: list[SourceProfile]
    across_labels: list[Duplicate]
    within_labels: list[Duplicate]
    in_training: list[Duplicate] | None
    failures: list[Skipped]


@dataclass(frozen=True)
class Reliance:
    """The rank correlation, among real videos, of a detector's score with a property."""

    name: str
    correlation: float
    alarm: bool


@dataclass(frozen=True)
class SourceGap:
    """The two real sources that a detector's score tells apart best. An AUC of 0.5 is ideal."""

    higher: str
    lower: str
    auc: float
    alarm: bool


@dataclass(frozen=True)
class DetectorAudit:
    findings: list[Finding]
    in_training: list[Duplicate] | None
    real_sources: SourceGap | None
    reliance: list[Reliance]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(names: Sequence[str], most: int = 3) -> str:
    """`a, b and c`, or `a, b, c and 4 more`."""
    parts = [*names[:most], f"{len(names) - most:,} more"] if len(names) > most else names
    return " and ".join(filter(None, (", ".join(parts[:-1]), parts[-1])))


def failure_findings(failures: Sequence[Skipped], total: int) -> list[Finding]:
    if not failures:
        return []
    names = listed([failure.file for failure in failures])
    text = f"{len(failures):,} of {total:,} videos could not be used and are in no figure: {names}."
    return [Finding("caution", "Failed videos", text)]
