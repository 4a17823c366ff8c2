"""The stages of training, and the learning rate within each."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

from cfi.settings import Head, Settings

_RISE = 0.1  # the share of a cosine schedule over which the rate rises
_PATIENCE = 5  # epochs without gain that G2VD waits before it cuts the rate


@dataclass(frozen=True)
class Stage:
    """Each stage starts from the best epoch of the one before."""

    name: str
    counterfactuals: bool
    head: Head
    epochs: int
    warm_up: bool = False  # the backbone is frozen and nothing is augmented, so features are kept


def plan_stages(settings: Settings, *, generated: bool, pretrained: bool) -> list[Stage]:
    """`generated`: the data has generated clips. `pretrained`: all of the backbone is."""
    train = settings.train
    last = Stage("training", train.counterfactuals, settings.head, train.epochs)
    stages = [last]
    if train.staged:
        stages = [Stage("plain", False, "single", train.epochs)] if generated else []
        if train.counterfactuals:
            stages.append(Stage("counterfactuals", True, "single", train.epochs))
        if settings.head == "dual" or not stages:
            stages.append(replace(last, name="dual head"))
    if train.frozen_epochs and pretrained:
        first = replace(stages[0], name="warm-up", epochs=train.frozen_epochs, warm_up=True)
        stages.insert(0, first)
    return stages


def cosine(update: int, updates: int) -> float:
    """The factor on the learning rate at one of a stage's updates."""
    rise = math.ceil(_RISE * updates)
    return min(1, (update + 1) / rise) * (1 + math.cos(math.pi * update / updates)) / 2


def plateau(figures: Sequence[float]) -> float:
    """The factor after epochs with these validation figures: a tenth once they have stalled."""
    best = 0
    for epoch, figure in enumerate(figures):
        if figure > figures[best]:
            best = epoch
        if epoch - best > _PATIENCE:
            return 0.1
    return 1.0
