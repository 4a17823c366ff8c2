"""How a detector is trained, and how it scores."""

from dataclasses import field
from typing import Annotated, Literal

from pydantic import Field

from cfi.settings.section import (
    Count,
    Fraction,
    Natural,
    NonNegative,
    Positive,
    Range,
    Rate,
    Several,
    Share,
    section,
)


@section
class LoraSettings:
    rank: Count = 8
    alpha: Positive = 16.0
    dropout: Share = 0.0
    blocks: Count | None = None


@section
class ProbeSettings:
    ridge: Positive = 0.1
    windows: Annotated[int, Field(ge=8)] = 2000
    fusions: Several[Share] = (0.25, 0.9)
    native: bool = True
    vote: NonNegative = 0.25


@section
class LossSettings:
    causal: NonNegative = 1.0
    noncausal: NonNegative = 1.0
    counterfactual: Positive = 0.5
    # With the few updates that a small set gives, G2VD's 450 drowns the two other terms.
    hsic: NonNegative = 2.0
    hsic_start: NonNegative = 0.0
    hsic_warmup_epochs: Natural = 5


@section
class AugmentSettings:
    enabled: bool = True
    zoom: Annotated[float, Field(ge=1, le=4)] = 1.0
    flip: Share = 0.5
    jpeg: Share = 0.2
    jpeg_quality: Range[Annotated[int, Field(ge=1, le=100)]] = (75, 100)
    noise: Share = 0.0
    noise_sigma: Range[Share] = (0.1, 0.3)
    blur: Share = 0.1
    blur_sigma: Range[Positive] = (0.3, 1.0)
    grey: Share = 0.01


@section
class TrainSettings:
    counterfactuals: bool = True
    redraw: bool = False
    staged: bool = False
    frozen_epochs: Natural = 2
    epochs: Count = 8
    reals: Count = 16
    paired: Fraction = 0.5
    generated: Fraction = 0.5
    degrade: Share = 0.6
    mining: Annotated[float, Field(ge=0, lt=1)] = 0.0
    accumulate: Count = 1
    lr: Positive = 1e-3
    lora_lr: Positive = 2e-4
    full_lr: Positive = 1e-5
    weight_decay: NonNegative = 0.01
    max_grad_norm: Positive | None = 1.0
    schedule: Literal["cosine", "plateau"] = "cosine"
    select: Literal["auc", "accuracy"] = "auc"
    min_class_accuracy: Share = 0.0
    chunk: Count | None = 8
    cache_gb: NonNegative = 2.0
    tracker: Literal["tensorboard", "wandb"] | None = None


@section
class ScoreSettings:
    false_alarm_rate: Rate | None = None
    out_of_fold: bool = True
    max_windows: Count | None = None


@section
class GridSettings:
    seeds: Annotated[Several[Natural], Field(min_length=1)] = (40, 41, 42)
    studies: Several[Literal["ablation", "readouts"]] = ("ablation",)
    readouts: Several[str] = ("pooled", "mean", "vpvp")
    adaptations: Several[str] = ("frozen", "lora", "full")
    variants: dict[str, Several[str]] = field(default_factory=dict)
