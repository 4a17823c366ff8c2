"""The answer in words: whether to trust a detector, and why."""

from collections.abc import Iterator, Sequence

from cfi.train.audit.results import LEVELS, Finding, Level, counted, listed
from cfi.train.evaluation.metrics import Estimate, Figures
from cfi.train.evaluation.results import Robustness, Verdict

_HEADLINES: dict[Level, str] = {
    "good": "It holds up on these videos.",
    "caution": "Take its verdict as a hint, not as proof.",
    "bad": "Do not rely on its verdict for videos like these.",
}
_GOOD_AUC = 0.9
_GOOD_RECALL = 0.8
_USUAL_FALSE_ALARM_RATE = 0.05
_ENOUGH_VIDEOS = 30
_TOLERATED_DROP = 0.1


def judge(
    figures: Figures,
    *,
    false_alarm_rate: float | None,
    robustness: Robustness | None,
    others: Sequence[Finding],
) -> Verdict:
    """The verdict is that of the worst finding. `others` are those of the audit and the reading."""
    findings = [
        *_coverage(figures),
        *_ranking(figures),
        *_false_alarms(figures, false_alarm_rate),
        *_misses(figures),
        *_fragility(robustness),
        *others,
    ]
    findings.sort(key=lambda finding: -LEVELS.index(finding.level))
    level = findings[0].level
    return Verdict(level, _HEADLINES[level], _summary(figures), findings)


def _summary(figures: Figures) -> str:
    sentences = []
    if (auc := _main_auc(figures).value) is not None:
        unseen = sum(generator.seen is False for generator in figures.generators)
        scope = counted(unseen or len(figures.generators), "generator")
        sentences.append(
            f"On {scope}{' that it never saw' if unseen else ''}, it scores a generated video "
            f"above a real one {_percent(auc)} of the time; guessing gives 50%."
        )
    parts = []
    if (recall := figures.recall.value) is not None:
        parts.append(
            f"catches {_percent(recall)} of {counted(figures.generated, 'generated video')}"
        )
    if (alarms := figures.false_alarm_rate.value) is not None:
        parts.append(f"wrongly flags {_percent(alarms)} of {counted(figures.reals, 'real video')}")
    return " ".join([*sentences, f"At its threshold it {' and '.join(parts)}."])


def _main_auc(figures: Figures) -> Estimate:
    return figures.mean_auc if figures.transfer_auc.value is None else figures.transfer_auc


def _coverage(figures: Figures) -> Iterator[Finding]:
    if not figures.reals:
        yield Finding(
            "caution",
            "No real videos",
            "Only recall can be measured, and a detector that flags everything has a recall of "
            "100%. Borrow real videos with --reals.",
        )
    elif not figures.generated:
        yield Finding("caution", "No generated videos", "Only false alarms can be measured.")
    elif min(figures.reals, figures.generated) < _ENOUGH_VIDEOS:
        text = f"{figures.reals:,} real and {figures.generated:,} generated leave much to chance."
        yield Finding("caution", "Few videos", text)
    seen = {generator.seen for generator in figures.generators}
    if seen == {True}:
        text = "Every generator here was in training, so nothing shows how it does on a new one."
        yield Finding("caution", "Transfer", text)
    elif seen and False not in seen:
        text = "It is not known whether these generators were in its training."
        yield Finding("caution", "Transfer", text)


def _ranking(figures: Figures) -> Iterator[Finding]:
    auc = _main_auc(figures)
    if auc.value is None:
        return
    low, high = _bounds(auc)
    text = f"AUC {auc.value:.2f}, likely between {low:.2f} and {high:.2f}."
    if high < 0.5:
        yield Finding("bad", "Ranking", f"{text} That is backwards: is a high score real here?")
    elif low <= 0.5:
        yield Finding("bad", "Ranking", f"{text} That cannot be told from guessing.")
    elif blind := [each.name for each in figures.generators if _bounds(each.auc)[0] <= 0.5]:
        yield Finding(
            "caution", "Ranking", f"{text} No clear lead over guessing on {listed(blind)}."
        )
    elif low < _GOOD_AUC:
        text += f" Better than guessing, but not clearly above {_GOOD_AUC:.2f}."
        yield Finding("caution", "Ranking", text)
    else:
        yield Finding("good", "Ranking", text)


def _false_alarms(figures: Figures, promised: float | None) -> Iterator[Finding]:
    if (rate := figures.false_alarm_rate.value) is None:
        return
    target = promised or _USUAL_FALSE_ALARM_RATE
    aim = f"set for {_percent(promised)}" if promised else "not calibrated"
    text = f"{_percent(rate)}, at a threshold that is {aim}."
    worst = max(figures.real_sources, key=lambda source: _bounds(source.false_alarm_rate)[0])
    level: Level = "good"
    if _bounds(worst.false_alarm_rate)[0] > target or rate > 2 * target:
        level = "bad" if _bounds(figures.false_alarm_rate)[0] > 2 * target else "caution"
        if len(figures.real_sources) > 1:
            text += f" On {worst.name}, {_percent(worst.false_alarm_rate.value or 0)}."
        text += " Calibrate it on real videos like yours."
    yield Finding(level, "False alarms", text)


def _misses(figures: Figures) -> Iterator[Finding]:
    if (recall := figures.recall.value) is None:
        return
    text = f"{_percent(1 - recall)} of the generated videos pass as real."
    worst = min(figures.generators, key=lambda generator: generator.accuracy.value or 0)
    if (worst.accuracy.value or 0) < recall:
        text += f" On {worst.name}, {_percent(1 - (worst.accuracy.value or 0))}."
    if _bounds(figures.recall)[1] < 0.5:
        yield Finding("bad", "Misses", text)
    else:
        yield Finding("good" if recall >= _GOOD_RECALL else "caution", "Misses", text)


def _fragility(robustness: Robustness | None) -> Iterator[Finding]:
    if robustness is None:
        return
    # Both figures, since an accuracy that is near chance already has no room to fall.
    drops = [
        (name, before, after, f"{kind} {point.strength:g}")
        for kind, (clean, *points) in robustness.curves.items()
        for point in points
        for name, before, after in (
            ("Balanced accuracy", clean.balanced_accuracy, point.balanced_accuracy),
            ("Mean AUC", clean.mean_auc, point.mean_auc),
            ("With only reals degraded, mean AUC", clean.mean_auc, point.reals_only_auc),
        )
        if before is not None and after is not None
    ]
    if drops:
        name, before, after, where = max(drops, key=lambda drop: drop[1] - drop[2])
        text = f"{name} goes from {_percent(before)} to {_percent(after)} at {where}."
        yield Finding("caution" if before - after > _TOLERATED_DROP else "good", "Robustness", text)


def _bounds(estimate: Estimate) -> tuple[float, float]:
    """A figure that rests on a single group could be anything."""
    return estimate.low or 0.0, 1.0 if estimate.high is None else estimate.high


def _percent(share: float) -> str:
    """Whole percents, but never a round 0% or 100% that is not one."""
    nearest_end = min(share, 1 - share)
    digits = 0 if nearest_end == 0 or nearest_end >= 0.01 else 1 if nearest_end >= 0.001 else 3
    return f"{share:.{digits}%}"
