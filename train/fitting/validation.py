"""Scoring the held-out clips, and comparing epochs by them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch

from cfi.base.progress import progress
from cfi.settings import TrainSettings
from cfi.train.data.batches import Row
from cfi.train.data.source import Item, Source
from cfi.train.fitting.feed import Feed


@dataclass(frozen=True)
class Validation:
    """Logits of held-out clips. Counterfactuals are among the fakes."""

    reals: list[float]
    fakes: list[float]

    @property
    def auc(self) -> float | None:
        from sklearn.metrics import roc_auc_score

        labels = [0] * len(self.reals) + [1] * len(self.fakes)
        return float(roc_auc_score(labels, self.reals + self.fakes)) if self.fakes else None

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
        return [np.array(self.reals) <= 0, np.array(self.fakes) > 0]


def validate(
    feed: Feed, source: Source, items: Sequence[Item], *, counterfactuals: bool
) -> Validation:
    def rows() -> Iterator[Row]:
        for example in source.stream({item.key for item in items}, None):
            yield Row(example.item.key, example.original)
            if counterfactuals and example.pair:
                yield Row(example.item.key, example.pair[1])

    found = Validation([], [])
    total = sum(1 + (counterfactuals and item.has_counterfactual) for item in items)
    with torch.no_grad(), progress("Validating", total) as advance:
        for batch, reading in feed.score(rows()):
            logits = feed.detector.classifier.decide(reading).logit.tolist()
            for logit, row in zip(logits, batch, strict=True):
                (found.reals if row.clip.role == "real" else found.fakes).append(logit)
            advance(len(batch))
    return feed.team.once(lambda: found)  # so that rounding cannot set processes on other paths
