"""The figures again under each degradation, from one decoding of each video."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from typing import TYPE_CHECKING

from torch import Tensor

from cfi.base.parallel import prefetch
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.base.team import ALONE, Team
from cfi.shards.datasets import Entry
from cfi.shards.video import Footage, Sampling
from cfi.train.evaluation.metrics import measure
from cfi.train.evaluation.results import CurvePoint, Delivery, Robustness
from cfi.train.evaluation.scoring.degrade import Degradation, read_delivered
from cfi.train.evaluation.scoring.journal import Journal
from cfi.train.evaluation.scoring.videos import Share, by_sampling, table_of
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
    team: Team = ALONE,
) -> list[Robustness]:
    def sweep_share(panel: Sequence["Scorer"]) -> Share:
        own, scores, skips = team.share(entries), {}, Skips()
        sampling, limit = panel[0].sampling, panel[0].max_windows
        with progress("Robustness", len(own)) as advance:
            for entry in own:
                with skips.catching(entry.name):
                    if not (found := journal.get("sweep", panel, entry)):
                        footage = read_delivered(
                            entry.path, sampling, limit=limit, delivery=delivery
                        )
                        found = _score(panel, footage, degradations, workers)
                        journal.put("sweep", panel, entry, found)
                    scores[entry] = found
                advance()
        return scores, skips

    results = {}
    for indices in by_sampling(scorers).values():
        shares = team.gather(partial(sweep_share, [scorers[index] for index in indices]))
        scores = {entry: found for share, _ in shares for entry, found in share.items()}
        skips = Skips.of_team([own for _, own in shares])
        for place, index in enumerate(indices):
            own = {entry: scores[entry][place] for entry in entries if entry in scores}
            results[index] = _curves(scorers[index], own, degradations, skips)
    return [results[index] for index in range(len(scorers))]


def _score(
    scorers: Sequence["Scorer"],
    windows: Iterable[Footage],
    degradations: Sequence[Degradation],
    workers: int,
) -> list[list[float]]:
    """For each scorer, the video's score untouched and then under each degradation."""
    results = []
    for footage in windows:
        degrade = partial(_degrade, footage, scorers[0].sampling)
        clips = prefetch(degrade, [None, *degradations], workers=workers)
        results.append([[scorer.score(clip) for scorer in scorers] for clip in clips])
    by_form = list(zip(*results, strict=True))
    return [
        [scorer.judge([window[place] for window in form]) for form in by_form]
        for place, scorer in enumerate(scorers)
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
        rows = [Row.of(entry, own[0 if entry.label else index]) for entry, own in scores.items()]
        reals_only = measure(table_of(scorer, rows, skips)).mean_auc
        return CurvePoint(strength, *(each.value for each in (*shown, reals_only)))

    curves: dict[str, list[CurvePoint]] = defaultdict(lambda: [point(0, None)])
    for index, degradation in enumerate(degradations if scores else (), start=1):
        curves[degradation.kind].append(point(index, degradation.strength))
    return Robustness(len(scores), dict(curves), skips.files)
