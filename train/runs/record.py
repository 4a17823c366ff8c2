"""run.json: what a run is."""

from dataclasses import dataclass
from typing import Annotated, Literal

from pydantic import Field

from cfi.settings import Adaptation, Head, Readout
from cfi.settings.section import Count
from cfi.shards.video import Sampling
from cfi.train.runs.calibration import Calibration

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Model:
    backbone: str
    revision: str | None
    adaptation: Adaptation
    readout: Readout
    head: Head
    sampling: Sampling
    max_windows: Count | None


@dataclass(frozen=True, kw_only=True)
class Training:
    """The sources count videos, validation included, and are None where that is not known."""

    real_sources: dict[str, int | None]
    generators: dict[str, int | None]
    vaes: list[str]
    best_epoch: str | None = None
    validation_auc: float | None = None


@dataclass(frozen=True, kw_only=True)
class Run:
    format_version: int = FORMAT_VERSION
    model: Model
    training: Training
    calibration: Calibration | None


@dataclass(frozen=True, slots=True)
class TrainingClip:
    name: str
    label: Annotated[int, Field(ge=0, le=1)]
    source: str
    fingerprint: str
    use: Literal["training", "calibration"] = "training"
