"""Results as tables of text, for the page and the terminal alike."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cfi.base.skips import Skipped
from cfi.train.audit.results import Audit, Duplicate, Separation
from cfi.train.evaluation.metrics import Difference, Estimate, Figures
from cfi.train.evaluation.results import Evaluation, RunResult

BLANK = "–"
_MOST_NAMED = 50
_AUC, _PERCENT = ".3f", ".1%"

# The field of `Figures`, its title and its format.
FIGURES = {
    "transfer_auc": ("Mean AUC, unseen generators", _AUC),
    "mean_auc": ("Mean AUC, all generators", _AUC),
    "recall": ("Generated videos caught (recall)", _PERCENT),
    "false_alarm_rate": ("Real videos flagged (false alarms)", _PERCENT),
    "balanced_accuracy": ("Balanced accuracy", _PERCENT),
    "recall_at_1_percent": ("Recall at 1% false alarms", _PERCENT),
    "recall_at_0_1_percent": ("Recall at 0.1% false alarms", _PERCENT),
    "calibration_error": ("Calibration error", _AUC),
    "auc": ("Pooled AUC", _AUC),
    "ap": ("Average precision", _AUC),
    "f1": ("F1", _AUC),
    "accuracy": ("Pooled accuracy", _PERCENT),
    "mean_source_accuracy": ("Mean accuracy over sources", _PERCENT),
}
_HEADLINE = list(FIGURES)[:8]


@dataclass(frozen=True)
class Cell:
    text: str
    detail: str = ""
    alarm: bool = False


@dataclass(frozen=True)
class Grid:
    """The first column names the row. The others hold numbers, unless `prose` is set."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    prose: bool = False


def number(value: float | None, spec: str) -> str:
    return BLANK if value is None else format(value, spec)


def _cell(estimate: Estimate, spec: str, *, interval: bool = True) -> Cell:
    detail = estimate.reason or ""
    if estimate.low is not None:
        detail = f"{estimate.low:{spec}} to {estimate.high:{spec}}"
    return Cell(number(estimate.value, spec), detail if interval else "")


def _figures(title: str, runs: Mapping[str, Figures], names: Sequence[str], note: str) -> Grid:
    rows = [
        [
            Cell(FIGURES[name][0]),
            *(_cell(getattr(figures, name), FIGURES[name][1]) for figures in runs.values()),
        ]
        for name in names
    ]
    return Grid(title, ["", *runs], rows, note)


def headline(evaluation: Evaluation) -> Grid:
    runs = {run.name: run.figures for run in evaluation.runs}
    shown = [f"{figures.threshold:.3g}" for figures in runs.values()]
    thresholds = shown[0] if len(set(shown)) == 1 else " / ".join(shown)
    note = f"Ranges are 95% intervals. A score above {thresholds} means generated."
    return _figures("Main figures", runs, _HEADLINE, note)


def published(evaluation: Evaluation) -> list[Grid]:
    """The figures that papers give beside those of `headline`, then a benchmark's own."""
    runs = evaluation.runs
    names = [name for name in FIGURES if name not in _HEADLINE]
    note = "Average precision, F1 and pooled accuracy depend on the mix of real and generated."
    grids = [_figures("Further figures", {run.name: run.figures for run in runs}, names, note)]
    if benchmark := evaluation.benchmark:
        names = list(dict.fromkeys([*benchmark.metrics, "recall", "mean_source_accuracy"]))
        for title in dict.fromkeys(title for run in runs for title in run.published):
            own = {run.name: run.published[title] for run in runs if title in run.published}
            note = "At the papers' threshold: 0.5 before calibration."
            grids.append(_figures(f"{title}, as published", own, names, note))
    return grids


def _source(name: str, seen: bool | None) -> Cell:
    return Cell(name, "(seen)" if seen else "")


def generators(figures: Figures, title: str = "Generators") -> Grid:
    rows = [
        [
            _source(each.name, each.seen),
            Cell(f"{each.videos:,}"),
            _cell(each.accuracy, _PERCENT, interval=False),
            _cell(each.auc, _AUC),
            _cell(each.ap, _AUC, interval=False),
            _cell(each.f1, _AUC, interval=False),
        ]
        for each in figures.generators
    ]
    note = "AUC, AP and F1 are against all real videos."
    if any(each.seen for each in figures.generators):
        note += " (seen): in training, so not counted as unseen."
    return Grid(title, ["Generator", "Videos", "Accuracy", "AUC", "AP", "F1"], rows, note)


def real_sources(run: RunResult) -> Grid:
    rows = [
        [
            _source(each.name, each.seen),
            Cell(f"{each.videos:,}"),
            _cell(each.accuracy, _PERCENT, interval=False),
            _cell(each.false_alarm_rate, _PERCENT),
            _cell(each.auc, _AUC),
        ]
        for each in run.figures.real_sources
    ]
    header = ["Source", "Videos", "Accuracy", "False alarms", "Mean AUC"]
    return Grid("Real sources", header, rows)


def differences(found: Sequence[Difference]) -> Grid:
    def cell(estimate: Estimate, spec: str) -> Cell:
        shown = _cell(estimate, f"+{spec}")
        return Cell(shown.text, shown.detail, alarm=is_clear(estimate))

    rows = [
        [Cell(title), *(cell(getattr(each, name), spec) for each in found)]
        for name, (title, spec) in FIGURES.items()
        if found and hasattr(found[0], name)
    ]
    header = ["", *(f"{each.run} − {each.baseline}" for each in found)]
    note = "Paired, on the videos that both scored. ! marks an interval that excludes 0."
    return Grid("Differences", header, rows, note)


def is_clear(change: Estimate) -> bool:
    return (change.low or 0) > 0 or (change.high or 0) < 0


def robustness(run: RunResult) -> Grid:
    rows = [
        [
            Cell("none" if point.strength is None else f"{kind} {point.strength:g}"),
            Cell(number(point.mean_auc, _AUC)),
            Cell(number(point.balanced_accuracy, _PERCENT)),
            Cell(number(point.recall, _PERCENT)),
            Cell(number(point.false_alarm_rate, _PERCENT)),
            Cell(number(point.reals_only_auc, _AUC)),
        ]
        for index, (kind, curve) in enumerate(
            run.robustness.curves.items() if run.robustness else ()
        )
        for point in curve[bool(index) :]
    ]
    header = ["Degradation", "Mean AUC", "Balanced accuracy", "Recall", "False alarms"]
    header.append("Mean AUC, only reals degraded")
    note = ""
    if run.robustness:
        note = f"On the same {run.robustness.videos:,} videos."
        if run.robustness.failures:
            note += f" {len(run.robustness.failures):,} more could not be degraded."
    return Grid("Robustness", header, rows, note)


def detector_audit(run: RunResult) -> Grid:
    rows = [
        [Cell(f"Score against {each.name}"), Cell(f"{each.correlation:+.2f}", alarm=each.alarm)]
        for each in run.audit.reliance
    ]
    if gap := run.audit.real_sources:
        title = f"AUC of the score, {gap.higher} against {gap.lower}"
        rows.append([Cell(title), Cell(f"{gap.auc:.2f}", alarm=gap.alarm)])
    for kind, figures in run.analyses.features.items() if run.analyses else ():
        if figures.real_source_auc is not None:
            title = f"AUC of a probe for the source, on {kind} features"
            rows.append([Cell(title), Cell(f"{figures.real_source_auc:.2f}")])
    note = "Among real videos only. A rank correlation of 0 and an AUC of 0.5 are ideal."
    return Grid("What the detector responds to", ["", "Value"], rows, note)


def shortcuts(audit: Audit) -> Grid:
    def cell(separation: Separation, detail: str = "") -> Cell:
        return Cell(f"{separation.auc:.2f}", detail, separation.alarm)

    rows = []
    for each in audit.shortcuts:
        name, worst = max(each.generators.items(), key=lambda item: (item[1].alarm, item[1].auc))
        exposed = Cell(f"{len(each.exposed)} of {len(each.generators)}")
        rows.append([Cell(each.name), cell(each.pooled), exposed, cell(worst, name)])
    header = ["Property", "Pooled AUC", "Generators given away", "Highest AUC"]
    note = f"From {audit.examined:,} videos. 0.5 is clean; ! marks an alarm."
    return Grid("Shortcuts: real against generated, without the picture", header, rows, note)


def sources(audit: Audit) -> Grid:
    rows = [
        [
            Cell(each.name, "" if each.label else "(real)"),
            Cell(each.size),
            Cell(number(each.fps, ".3g")),
            Cell(number(each.duration, ".1f")),
            Cell(each.codec),
            Cell(number(each.bit_rate and each.bit_rate / 1000, ",.0f")),
            Cell(number(each.repeated_share, ".0%")),
        ]
        for each in audit.sources
    ]
    header = ["Source", "Size", "fps", "Seconds", "Codec", "kbit/s", "Repeats"]
    return Grid("A typical file of each source", header, rows)


def _named(title: str, header: Sequence[str], pairs: Sequence[tuple[str, str]], most: int) -> Grid:
    rows = [[Cell(first), Cell(second)] for first, second in pairs[:most]]
    note = f"The first {most}; the JSON output has them all." if len(pairs) > most else ""
    return Grid(f"{title}: {len(pairs):,}", header, rows, note, prose=True)


def failures(found: Sequence[Skipped], most: int = _MOST_NAMED) -> Grid:
    pairs = [(each.file, each.reason) for each in found]
    return _named("Videos that could not be used", ["Video", "Reason"], pairs, most)


def duplicates(title: str, found: Sequence[Duplicate] | None, most: int = _MOST_NAMED) -> Grid:
    pairs = [(each.name, each.other) for each in found or ()]
    return _named(title, ["Video", "Looks like"], pairs, most)


def of_run(run: RunResult, most: int = _MOST_NAMED) -> list[Grid]:
    grids = [
        generators(run.figures),
        *(
            generators(figures, f"{title}, at a threshold of {figures.threshold}")
            for title, figures in run.published.items()
            if figures.threshold != run.figures.threshold
        ),
        real_sources(run),
        robustness(run),
        duplicates("Videos that were in training", run.audit.in_training, most),
        failures(run.failures, most),
    ]
    return [grid for grid in grids if grid.rows]


def of_audit(audit: Audit, most: int = _MOST_NAMED) -> list[Grid]:
    grids = [
        shortcuts(audit),
        sources(audit),
        duplicates("Videos with a twin of the other label", audit.across_labels, most),
        duplicates("Videos with a twin of the same label", audit.within_labels, most),
        duplicates("Videos that were in training", audit.in_training, most),
    ]
    return [grid for grid in grids if grid.rows]


def conditions(evaluation: Evaluation) -> list[str]:
    """Sentences on the benchmark, the re-encoding and how the detectors compare."""
    sentences = []
    if benchmark := evaluation.benchmark:
        sentences.append(f"This is {benchmark.name} (split: {benchmark.split}). {benchmark.note}")
    if form := evaluation.reencoded:
        sentences.append(
            f"Before scoring, every video was brought to a short side of {form.short_side} pixels, "
            f"{form.fps:g} frames a second and H.264 at CRF {form.crf}."
        )
    for each in evaluation.differences:
        change = each.mean_auc
        if change.value is None:
            sentences.append(f"{each.run} and {each.baseline} cannot be compared: {change.reason}.")
            continue
        lead = "is ahead of" if change.value > 0 else "is behind"
        sentences.append(
            f"{each.run} {lead if is_clear(change) else 'cannot be told from'} {each.baseline}: "
            f"mean AUC {change.value:+.3f} ({change.low:+.3f} to {change.high:+.3f})."
        )
    return sentences
