"""What an evaluation finds. `Evaluation` is metrics.json."""

from dataclasses import dataclass

from cfi.base.skips import Skipped
from cfi.shards.datasets import Protocol
from cfi.train.audit.results import Audit, DetectorAudit, Finding, Level
from cfi.train.evaluation.metrics import Difference, Figures


@dataclass(frozen=True)
class Verdict:
    level: Level
    headline: str
    summary: str
    findings: list[Finding]


@dataclass(frozen=True)
class CurvePoint:
    """`strength` is None for the untouched videos."""

    strength: float | None
    mean_auc: float | None
    balanced_accuracy: float | None
    recall: float | None
    false_alarm_rate: float | None
    reals_only_auc: float | None = None  # the mean AUC with the generated videos untouched


@dataclass(frozen=True)
class Robustness:
    """Every point is on the same videos. `failures` are left out of them all."""

    videos: int
    curves: dict[str, list[CurvePoint]]
    failures: list[Skipped]


@dataclass(frozen=True)
class FeatureFigures:
    """`real_source_auc`: how well a linear probe tells one real source from the others."""

    silhouette: float | None
    real_source_auc: float | None


@dataclass(frozen=True)
class VelocityFigures:
    """Cohen's d between generated and real videos."""

    condition_number: float
    energy_before_pooling: float
    energy_after_pooling: float


@dataclass(frozen=True)
class Analyses:
    videos: int
    features: dict[str, FeatureFigures]
    velocity: VelocityFigures | None


@dataclass(frozen=True)
class RunResult:
    """`false_alarm_rate` is the one that the threshold was set for, if any.

    `published` holds the figures by a public benchmark's own rules, if the videos are one.
    """

    name: str
    scores_file: str
    false_alarm_rate: float | None
    verdict: Verdict
    figures: Figures
    published: dict[str, Figures]
    failures: list[Skipped]
    audit: DetectorAudit
    analyses: Analyses | None
    robustness: Robustness | None


@dataclass(frozen=True)
class Delivery:
    """The one form that every video was put in before scoring."""

    short_side: int
    fps: float
    crf: int


@dataclass(frozen=True)
class Evaluation:
    runs: list[RunResult]
    differences: list[Difference]
    audit: Audit | None
    benchmark: Protocol | None
    reencoded: Delivery | None
    format_version: int = 1
