"""Scoring the held-out clips, and comparing epochs by them."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch

from cfi.base.progress import progress
from cfi.settings import TrainSettings
from cfi.train.data.batches import Row
from cfi.train.data.source import Item, Source
from cfi.train.fitting.feed import Feed


@dataclass(frozen=True)
class Validation:
    """Logits of held-out clips. Counterfactuals are among the fakes.

    Those that went through codecs are kept apart, with their real twins. Set against untouched
    reals, they would reward a detector of compression.
    """

    reals: list[float]
    fakes: list[float]
    twins: list[float] = field(default_factory=list)
    twinned: list[float] = field(default_factory=list)

    @property
    def auc(self) -> float | None:
        from sklearn.metrics import roc_auc_score

        found = [
            roc_auc_score([0] * len(reals) + [1] * len(fakes), reals + fakes)
            for reals, fakes in ((self.reals, self.fakes), (self.twins, self.twinned))
            if fakes
        ]
        return float(np.mean(found)) if found else None

    def figure(self, settings: TrainSettings) -> float:
        """What `train.select` names."""
        if settings.select == "auc":
            return self.auc or 0.0
        return float(np.concatenate(self._correct()).mean())

    def qualifies(self, settings: TrainSettings) -> bool:
        least = settings.min_class_accuracy
        return all(correct.mean() >= least for correct in self._correct() if correct.size)

    def rank(self, settings: TrainSettings) -> tuple[bool, float]:
        return self.qualifies(settings), self.figure(settings)

    def _correct(self) -> list[np.ndarray]:
        return [np.array(self.reals + self.twins) <= 0, np.array(self.fakes + self.twinned) > 0]


def validate(
    feed: Feed, source: Source, items: Sequence[Item], *, counterfactuals: bool
) -> Validation:
    found, planned = Validation([], []), []
    for example in source.stream({item.key for item in items}, None):
        clips = [(example.original, found.fakes if example.item.label else found.reals)]
        if counterfactuals and example.pair and example.twin:
            clips += zip(example.pair, (found.twins, found.twinned), strict=True)
        elif counterfactuals and example.pair:
            clips.append((example.pair[1], found.fakes))
        planned += [(Row(example.item.key, clip), kind) for clip, kind in clips]

    kinds = (kind for _, kind in planned)
    with torch.no_grad(), progress("Validating", len(planned)) as advance:
        for batch, reading in feed.score(row for row, _ in planned):
            for logit in feed.detector.classifier.decide(reading).logit.tolist():
                next(kinds).append(logit)
            advance(len(batch))
    return feed.team.once(lambda: found)  # so that rounding cannot set processes on other paths
