"""Scoring the held-out clips, and comparing epochs by them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice

import numpy as np
import torch

from cfi.base.progress import progress
from cfi.settings import TrainSettings
from cfi.train.data.batches import Row
from cfi.train.data.source import Item, Source
from cfi.train.fitting.feed import Feed

_BATCH = 16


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
            yield Row(example.original)
            if counterfactuals and example.counterfactual:
                yield Row(example.counterfactual)

    remaining, found = rows(), Validation([], [])
    batches = iter(lambda: list(islice(remaining, _BATCH)), [])
    total = sum(1 + (counterfactuals and item.has_counterfactual) for item in items)
    feed.detector.eval()
    with torch.no_grad(), progress("Validating", total) as advance:
        for _, inputs, roles in feed(enumerate(batches), seed=0):
            for logit, role in zip(feed.detector(inputs).logit.tolist(), roles, strict=True):
                (found.reals if role == "real" else found.fakes).append(logit)
                advance()
    return found
