"""The figures again under each degradation, from one decoding of each video."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np
from torch import Tensor

from cfi.base.parallel import prefetch
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.shards.datasets import Entry
from cfi.shards.video import Footage, Sampling
from cfi.train.evaluation.metrics import measure
from cfi.train.evaluation.results import CurvePoint, Delivery, Robustness
from cfi.train.evaluation.scoring.degrade import Degradation, read_delivered
from cfi.train.evaluation.scoring.journal import Journal
from cfi.train.evaluation.scoring.videos import by_sampling, table_of
from cfi.train.evaluation.table import Row

if TYPE_CHECKING:
    from cfi.train.runs import Scorer


def sweep(
    scorers: Sequence["Scorer"],
    entries: Sequence[Entry],
    degradations: Sequence[Degradation],
    *,
    delivery: Delivery | None,
    workers: int,
    journal: Journal,
) -> list[Robustness]:
    results = {}
    teams = by_sampling(scorers)
    with progress("Robustness", len(entries) * len(teams)) as advance:
        for (sampling, limit), team in teams.items():
            members, scores, skips = [scorers[index] for index in team], {}, Skips()
            for entry in entries:
                with skips.catching(entry.name):
                    if not (found := journal.get("sweep", members, entry)):
                        footage = read_delivered(
                            entry.path, sampling, limit=limit, delivery=delivery
                        )
                        found = _score(members, footage, degradations, workers)
                        journal.put("sweep", members, entry, found)
                    scores[entry] = found
                advance()
            for place, index in enumerate(team):
                own = {entry: found[place] for entry, found in scores.items()}
                results[index] = _curves(scorers[index], own, degradations, skips)
    return [results[index] for index in range(len(scorers))]


def _score(
    scorers: Sequence["Scorer"],
    windows: Iterable[Footage],
    degradations: Sequence[Degradation],
    workers: int,
) -> list[list[float]]:
    """For each scorer, the video's score untouched and then under each degradation."""
    logits = []
    for footage in windows:
        degrade = partial(_degrade, footage, scorers[0].sampling)
        clips = list(prefetch(degrade, [None, *degradations], workers=workers))
        logits.append([[scorer.score(clip).logit for scorer in scorers] for clip in clips])
    return [
        [scorer.combine(series) for series in own]
        for scorer, own in zip(scorers, np.transpose(logits).tolist(), strict=True)
    ]


def _degrade(footage: Footage, sampling: Sampling, degradation: Degradation | None) -> Tensor:
    if degradation is None:
        return footage.window(sampling).pixels
    return degradation.apply(footage, sampling, degradation.strength)


def _curves(
    scorer: "Scorer",
    scores: dict[Entry, list[float]],
    degradations: Sequence[Degradation],
    skips: Skips,
) -> Robustness:
    def point(index: int, strength: float | None) -> CurvePoint:
        rows = [Row.of(entry, own[index]) for entry, own in scores.items()]
        found = measure(table_of(scorer, rows, skips))
        shown = (found.mean_auc, found.balanced_accuracy, found.recall, found.false_alarm_rate)
        return CurvePoint(strength, *(each.value for each in shown))

    curves: dict[str, list[CurvePoint]] = defaultdict(lambda: [point(0, None)])
    for index, degradation in enumerate(degradations if scores else (), start=1):
        curves[degradation.kind].append(point(index, degradation.strength))
    return Robustness(len(scores), dict(curves), skips.files)
