"""The figures of one detector, and the difference between two."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace

import numpy as np

from cfi.train.evaluation.metrics import weighted
from cfi.train.evaluation.metrics.bootstrap import draw_weights, percentile_interval, share_interval
from cfi.train.evaluation.metrics.weighted import Floats, Sample
from cfi.train.evaluation.table import ScoreTable

_FIXED_RATES = {"recall_at_1_percent": 0.01, "recall_at_0_1_percent": 0.001}
_COMPARED = ("mean_auc", "transfer_auc", "auc", "balanced_accuracy")

# A figure's name, and the label and source that it is about, if any.
Key = tuple[str] | tuple[str, int, str]


@dataclass(frozen=True)
class Estimate:
    """A figure with its 95% interval, or the reason why there is no figure."""

    value: float | None
    low: float | None = None
    high: float | None = None
    reason: str | None = None


@dataclass(frozen=True)
class GeneratorFigures:
    """`accuracy` is on this generator's videos alone; the others set them against all reals."""

    name: str
    videos: int
    seen: bool | None
    accuracy: Estimate
    auc: Estimate
    ap: Estimate
    f1: Estimate


@dataclass(frozen=True)
class RealSourceFigures:
    """`auc` is the mean over the generators, each against this source alone."""

    name: str
    videos: int
    seen: bool | None
    accuracy: Estimate
    false_alarm_rate: Estimate
    auc: Estimate


@dataclass(frozen=True)
class Figures:
    """Generated is the positive class."""

    reals: int
    generated: int
    threshold: float
    transfer_auc: Estimate
    mean_auc: Estimate
    auc: Estimate
    ap: Estimate
    f1: Estimate
    accuracy: Estimate
    mean_source_accuracy: Estimate
    balanced_accuracy: Estimate
    recall: Estimate
    false_alarm_rate: Estimate
    recall_at_1_percent: Estimate
    recall_at_0_1_percent: Estimate
    calibration_error: Estimate
    generators: list[GeneratorFigures]
    real_sources: list[RealSourceFigures]


@dataclass(frozen=True)
class Difference:
    """`run` minus `baseline`, on the videos that both scored."""

    run: str
    baseline: str
    videos: int
    transfer_auc: Estimate
    mean_auc: Estimate
    auc: Estimate
    balanced_accuracy: Estimate


def measure(table: ScoreTable, *, resamples: int = 0, seed: int = 0) -> Figures:
    """The figures of a table, with intervals if `resamples` is above 0."""
    draws, blank = _draws(table, resamples, seed), _blanks(table)

    def estimate(key: Key, groups: int) -> Estimate:
        if key[0] in blank:
            return Estimate(None, reason=blank[key[0]])
        value, rest = float(draws[key][0]), draws[key][1:]
        if groups < 2 or np.isnan(rest).all():
            return Estimate(value)
        return Estimate(value, *share_interval(value, rest, groups))

    def count_groups(mask: np.ndarray) -> int:
        return len(np.unique(table.groups[mask]))

    real_groups, generated_groups = count_groups(~table.generated), count_groups(table.generated)
    generators, real_sources = [], []
    for label, name, mask in table.by_source():
        size, groups = int(mask.sum()), count_groups(mask)
        seen = table.seen(label, name)
        accuracy = estimate(("accuracy", label, name), groups)
        if label:
            both = min(groups, real_groups)
            ranking = (estimate((kind, label, name), both) for kind in ("auc", "ap", "f1"))
            generators.append(GeneratorFigures(name, size, seen, accuracy, *ranking))
        else:
            alarms = estimate(("false_alarm_rate", label, name), groups)
            auc = estimate(("auc", label, name), min(groups, generated_groups))
            real_sources.append(RealSourceFigures(name, size, seen, accuracy, alarms, auc))

    fewest = min(filter(None, (real_groups, generated_groups)))
    support = {"recall": generated_groups, "false_alarm_rate": real_groups}
    names = [name for name, kind in Figures.__annotations__.items() if kind is Estimate]
    return Figures(
        reals=int((~table.generated).sum()),
        generated=int(table.generated.sum()),
        threshold=table.threshold,
        generators=generators,
        real_sources=real_sources,
        **{name: estimate((name,), support.get(name, fewest)) for name in names},
    )


def compare(
    table: ScoreTable, baseline: ScoreTable, *, resamples: int, seed: int = 0
) -> Difference:
    """Paired intervals: both detectors are measured on the same draws of the same videos."""
    scores = {row.name: row.score for row in table.rows}
    common = [row for row in baseline.rows if row.name in scores]
    seen: Collection[str] | None = None
    if table.generators is not None and baseline.generators is not None:
        seen = {*table.generators, *baseline.generators}
    first = replace(baseline, rows=common, generators=seen)
    rows = [replace(row, score=scores[row.name]) for row in common]
    second = replace(table, rows=rows, generators=seen)

    blank = _blanks(first) if common else dict.fromkeys(_COMPARED, "no video is in both")
    found = {name: Estimate(None, reason=blank[name]) for name in _COMPARED if name in blank}
    if len(found) < len(_COMPARED):
        before, after = _draws(first, resamples, seed), _draws(second, resamples, seed)
        for name in set(_COMPARED) - set(found):
            change = after[name,] - before[name,]
            value = float(change[0])
            found[name] = Estimate(value, *percentile_interval(value, change[1:]))
    return Difference(table.name, baseline.name, len(common), **found)


def _blanks(table: ScoreTable) -> dict[str, str]:
    """Why a figure cannot be given, by its name."""
    reals, generated = int((~table.generated).sum()), int(table.generated.sum())
    blank = {
        name: f"needs {round(1 / rate):,} reals, not {reals:,}"
        for name, rate in _FIXED_RATES.items()
        if reals < round(1 / rate)
    }
    if not _unseen(table):
        blank["transfer_auc"] = "no generator is known to be new"
    if table.scores.min() < 0 or table.scores.max() > 1:
        blank["calibration_error"] = "the scores are not probabilities"
    if not reals or not generated:
        need_both = [*_COMPARED, *_FIXED_RATES, "ap", "f1", "calibration_error"]
        reason = f"there are no {'generated' if reals else 'real'} videos"
        blank |= dict.fromkeys([*need_both, "recall" if reals else "false_alarm_rate"], reason)
    return blank


def _unseen(table: ScoreTable) -> set[str]:
    names = {name for label, name, _ in table.by_source() if label}
    return {name for name in names if table.seen(1, name) is False}


def _draws(table: ScoreTable, resamples: int, seed: int) -> dict[Key, Floats]:
    """Every figure as (1 + resamples,): on the table itself, then on each draw."""
    batches = draw_weights(table.groups, table.generated, resamples=resamples, seed=seed)
    with np.errstate(invalid="ignore", divide="ignore"):
        parts = [dict(_weighted_figures(table, weights)) for weights in batches]
    return {key: np.concatenate([part[key] for part in parts]) for key in parts[0]}


def _weighted_figures(table: ScoreTable, weights: Floats) -> Iterator[tuple[Key, Floats]]:
    order, threshold, unseen = table.ascending, table.threshold, _unseen(table)
    videos = Sample(table.scores[order], weights[:, order])
    real, generated = videos[~table.generated[order]], videos[table.generated[order]]

    accuracies, aucs = [], {}
    sources: tuple[dict[str, Sample], ...] = {}, {}  # real, and generated
    for label, name, mask in table.by_source():
        source = sources[label][name] = videos[mask[order]]
        flagged = source.flagged(threshold) / source.total
        accuracies.append(flagged if label else 1 - flagged)
        yield ("accuracy", label, name), accuracies[-1]
        if label:
            aucs[name] = weighted.auc(real, source)
            yield ("auc", label, name), aucs[name]
            yield ("ap", label, name), weighted.average_precision(real, source)
            yield ("f1", label, name), weighted.f1(real, source, threshold)
        else:
            yield ("false_alarm_rate", label, name), flagged

    def mean(parts: list[Floats]) -> Floats:
        """Over the sources that a draw holds."""
        stack = np.reshape(parts, (len(parts), len(weights)))
        return np.nansum(stack, axis=0) / np.isfinite(stack).sum(axis=0)

    for name, source in sources[0].items():
        yield ("auc", 0, name), mean([weighted.auc(source, other) for other in sources[1].values()])
    hits, alarms = generated.flagged(threshold), real.flagged(threshold)
    yield ("transfer_auc",), mean([auc for name, auc in aucs.items() if name in unseen])
    yield ("mean_auc",), mean(list(aucs.values()))
    yield ("auc",), weighted.auc(real, generated)
    yield ("ap",), weighted.average_precision(real, generated)
    yield ("f1",), weighted.f1(real, generated, threshold)
    yield ("accuracy",), (hits + real.total - alarms) / (real.total + generated.total)
    yield ("mean_source_accuracy",), mean(accuracies)
    yield ("balanced_accuracy",), (hits / generated.total + 1 - alarms / real.total) / 2
    yield ("recall",), hits / generated.total
    yield ("false_alarm_rate",), alarms / real.total
    yield ("calibration_error",), weighted.calibration_error(real, generated)
    for name, rate in _FIXED_RATES.items():
        yield (name,), weighted.recall_at(real, generated, rate)
