"""The plots of a report."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from cfi.train.audit.results import Audit
from cfi.train.evaluation.analyses import Points, velocity_effects
from cfi.train.evaluation.metrics import weighted
from cfi.train.evaluation.results import RunResult
from cfi.train.evaluation.table import ScoreTable
from cfi.train.report.style import FAINT, GENERATED, REAL, label, legend, new_plot, series
from cfi.train.report.tables import number

_ROW_INCHES = 0.22
_MOST_DOTS = 150
_CLASSES: tuple[dict, ...] = (
    {"label": "real", "marker": "o", "color": REAL},
    {"label": "generated", "marker": "^", "color": GENERATED, "markerfacecolor": "none"},
)
_GUIDE: dict = {"color": FAINT, "linestyle": ":", "linewidth": 1}


@dataclass(frozen=True)
class Plot:
    name: str
    title: str
    caption: str
    figure: Figure


def performance_plots(
    runs: Sequence[RunResult], tables: Sequence[ScoreTable], audit: Audit | None
) -> Iterator[Plot]:
    ranked = any(run.figures.auc.value is not None for run in runs)
    if ranked:
        yield _generators(runs)
    for run, table in zip(runs, tables, strict=True):
        yield _for_run(_scores(table), run, runs)
    if ranked:
        yield _roc(runs, tables)
    if len(_accuracies(runs[0])) >= 3:
        yield _radar(runs)
    if any(run.figures.calibration_error.value is not None for run in runs):
        yield _calibration(runs, tables)
    if audit and audit.shortcuts:
        yield _shortcuts(audit)


def robustness_plots(runs: Sequence[RunResult]) -> Iterator[Plot]:
    swept = [run.robustness for run in runs if run.robustness]
    for kind in swept[0].curves if swept else ():
        yield _robustness(runs, kind)


def analysis_plots(runs: Sequence[RunResult], points: Sequence[Points | None]) -> Iterator[Plot]:
    for run, own in zip(runs, points, strict=True):
        if own and run.analyses:
            for kind, figures in run.analyses.features.items():
                yield _for_run(_feature_map(own, kind, figures.silhouette), run, runs)
            if run.analyses.velocity:
                yield _for_run(_condition_numbers(own), run, runs)
                yield _for_run(_energies(own), run, runs)


def _for_run(plot: Plot, run: RunResult, runs: Sequence[RunResult]) -> Plot:
    if len(runs) == 1:
        return plot
    name = f"{plot.name}-{runs.index(run) + 1}"
    return Plot(name, f"{plot.title}: {run.name}", plot.caption, plot.figure)


def _name_runs(figure: Figure, runs: Sequence[RunResult]) -> None:
    if len(runs) > 1:
        legend(figure)


def _name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), names)
    axes.set_ylim(len(names) - 0.5, -0.5)
    axes.tick_params(axis="y", length=0)
    axes.grid(axis="x")


def _as_percent(axes: Axes) -> None:
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.set_ylim(-0.02, 1.02)
    axes.grid()


def _generators(runs: Sequence[RunResult]) -> Plot:
    everyone = [each for run in runs for each in run.figures.generators]
    first = {each.name: each.auc.value or 0 for each in reversed(everyone)}
    names = sorted(first, key=lambda name: (-first[name], name))
    seen = {each.name for each in everyone if each.seen}
    figure, axes = new_plot(max(3.2, 0.9 + len(names) * _ROW_INCHES * len(runs) ** 0.7))
    for index, run in enumerate(runs):
        known = [each for each in run.figures.generators if each.auc.value is not None]
        shift = (index - (len(runs) - 1) / 2) * 0.6 / len(runs)
        rows = [names.index(each.name) + shift for each in known]
        found = np.array([(e.auc.value, e.auc.low, e.auc.high) for e in known], float).reshape(
            -1, 3
        )
        look = series(index, linestyle="none")
        axes.hlines(rows, found[:, 1], found[:, 2], color=look["color"], linewidth=1.2)
        axes.plot(found[:, 0], rows, label=label(run.name), clip_on=False, **look)
    axes.axvline(0.5, **_GUIDE)
    axes.set(xlabel="AUC against all real videos", xlim=(None, 1))
    _name_rows(axes, [label(name) + (" (seen)" if name in seen else "") for name in names])
    _name_runs(figure, runs)
    caption = "1 is a perfect ranking and the dotted line is guessing. Bars are 95% intervals."
    return Plot("generators", "AUC per generator", caption, figure)


def _scores(table: ScoreTable) -> Plot:
    sources = list(table.by_source())
    figure, axes = new_plot(max(3.2, 1.1 + len(sources) * _ROW_INCHES))
    random = np.random.default_rng(0)
    dots: tuple[list[tuple[float, float]], ...] = ([], [])
    for row, (generated, _, mask) in enumerate(sources):
        for score in random.permutation(table.scores[mask])[:_MOST_DOTS]:
            dots[generated].append((score, row + random.uniform(-0.25, 0.25)))
    for own, look in zip(dots, _CLASSES, strict=True):
        if own:
            axes.plot(*np.transpose(own), linestyle="none", markersize=3.5, alpha=0.8, **look)
    axes.axvline(table.threshold, color="black", linestyle="--", linewidth=1, label="threshold")
    axes.set_xlabel("Score")
    _name_rows(axes, [label(name) for _, name, _ in sources])
    legend(figure, 3)
    caption = (
        f"A mark is a video, {_MOST_DOTS} a source at most. Right of the line means generated."
    )
    return Plot("scores", "Scores per source", caption, figure)


def _roc(runs: Sequence[RunResult], tables: Sequence[ScoreTable]) -> Plot:
    from sklearn.metrics import roc_curve

    figure, axes = new_plot()
    for index, (run, table) in enumerate(zip(runs, tables, strict=True)):
        if run.figures.auc.value is not None:
            alarms, recall, _ = roc_curve(table.generated, table.scores)
            axes.plot(alarms, recall, label=label(run.name), **series(index, marker=None))
            chosen = np.array([run.figures.false_alarm_rate.value, run.figures.recall.value])
            axes.plot(*chosen, markersize=7, **series(index))
    axes.plot([0, 1], [0, 1], **_GUIDE)
    axes.set(xlabel="Real videos flagged", ylabel="Generated videos caught")
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    _as_percent(axes)
    _name_runs(figure, runs)
    caption = "What every threshold would give (the ROC curve). The mark is the one in use."
    return Plot("roc", "Catches against false alarms", caption, figure)


def _accuracies(run: RunResult) -> dict[str, float]:
    figures = run.figures
    return {
        **{f"{each.name}\n(real)": each.accuracy.value or 0 for each in figures.real_sources},
        **{each.name: each.accuracy.value or 0 for each in figures.generators},
    }


def _radar(runs: Sequence[RunResult]) -> Plot:
    names = list(dict.fromkeys(name for run in runs for name in _accuracies(run)))
    angles = np.linspace(0, 2 * np.pi, len(names) + 1)
    figure, axes = new_plot(3.6, projection="polar")
    for index, run in enumerate(runs):
        found = _accuracies(run)
        values = [found.get(name, np.nan) for name in [*names, names[0]]]
        axes.plot(angles, values, label=label(run.name), clip_on=False, **series(index))
    shown = ["\n".join(label(line, 18) for line in name.split("\n")[:2]) for name in names]
    axes.set_xticks(angles[:-1], shown, fontsize=8 if len(names) < 20 else 6)
    for text, angle in zip(axes.get_xticklabels(), angles, strict=False):
        side = np.cos(angle)
        text.set_horizontalalignment(
            "center" if abs(side) < 0.1 else "left" if side > 0 else "right"
        )
    axes.tick_params(axis="x", pad=0)
    axes.set_yticks([0.25, 0.5, 0.75, 1], ["", "50%", "", ""], color=FAINT, fontsize=8)
    axes.set_ylim(0, 1)
    axes.spines["polar"].set_color(FAINT)
    _name_runs(figure, runs)
    caption = "The share of each source that gets the right verdict. The rim is 100%."
    return Plot("radar", "Accuracy per source", caption, figure)


def _calibration(runs: Sequence[RunResult], tables: Sequence[ScoreTable]) -> Plot:
    figure, axes = new_plot()
    for index, (run, table) in enumerate(zip(runs, tables, strict=True)):
        if run.figures.calibration_error.value is not None:
            videos = weighted.Sample(table.scores, np.ones((1, len(table.scores))))
            real, real_claim = weighted.calibration_bins(videos[~table.generated])
            generated, claim = weighted.calibration_bins(videos[table.generated])
            used = real + generated > 0
            curve = (
                np.array([(real_claim + claim)[used], generated[used]]) / (real + generated)[used]
            )
            axes.plot(*curve, label=label(run.name), **series(index))
    axes.plot([0, 1], [0, 1], **_GUIDE)
    axes.set(xlabel="Score", ylabel="Share that is generated")
    _as_percent(axes)
    _name_runs(figure, runs)
    caption = "On the dotted line, a score is a probability. Both classes weigh the same."
    return Plot("calibration", "Calibration", caption, figure)


def _shortcuts(audit: Audit) -> Plot:
    figure, axes = new_plot()
    rows = list(enumerate(audit.shortcuts))
    single = [(each.auc, row) for row, shortcut in rows for each in shortcut.generators.values()]
    pooled = [(shortcut.pooled.auc, row) for row, shortcut in rows]
    axes.plot(*np.transpose(single), "|", color=FAINT, markersize=9, label="one generator")
    axes.plot(*np.transpose(pooled), "o", color=REAL, markersize=6, label="all generators")
    axes.axvline(0.5, **_GUIDE)
    axes.set(xlabel="AUC against all real videos", xlim=(None, 1.02))
    _name_rows(axes, [shortcut.name for shortcut in audit.shortcuts])
    legend(figure)
    caption = "What the files' properties reach with no detector. Near the dotted line is clean."
    return Plot("shortcuts", "Shortcuts in these videos", caption, figure)


def _robustness(runs: Sequence[RunResult], kind: str) -> Plot:
    figure, axes = new_plot(2.8)
    swept = [
        (i, run.name, run.robustness.curves[kind]) for i, run in enumerate(runs) if run.robustness
    ]
    shown = {
        "mean_auc": "mean AUC",
        "balanced_accuracy": "balanced accuracy",
        "recall": "recall",
        "false_alarm_rate": "false alarms",
    }
    for index, name, curve in swept:
        values = {key: np.array([getattr(point, key) for point in curve], float) for key in shown}
        known = [key for key in shown if not np.isnan(values[key]).all()]
        if len(swept) == 1:
            for order, key in enumerate(known):
                axes.plot(values[key], label=shown[key], **series(order))
        elif known:
            axes.plot(values[known[0]], label=label(name), **series(index))
            axes.set_ylabel(shown[known[0]])
    strengths = [point.strength for point in swept[0][2][1:]]
    axes.set_xticks(range(len(strengths) + 1), ["none", *(number(s, "g") for s in strengths)])
    axes.set_xlabel(kind)
    _as_percent(axes)
    legend(figure)
    name = "robustness-" + "".join(filter(str.isalnum, kind.split()[0].lower()))
    return Plot(name, kind[0].upper() + kind[1:], "Both classes are degraded alike.", figure)


def _feature_map(points: Points, kind: str, silhouette: float | None) -> Plot:
    figure, axes = new_plot()
    generated = np.array([each.generated for each in points.observations])
    for mask, look in zip((~generated, generated), _CLASSES, strict=True):
        axes.plot(*points.maps[kind][mask].T, linestyle="none", markersize=4, alpha=0.85, **look)
    axes.set_axis_off()
    legend(figure)
    caption = (
        f"Silhouette {number(silhouette, '.3f')}: 1 is two tight, distant classes and 0 is mixed. "
        "Distances between clusters in the map mean nothing."
    )
    return Plot(f"tsne-{kind}", f"t-SNE of the {kind} features", caption, figure)


def _histograms(axes: Axes, samples: dict[str, np.ndarray], looks: Sequence[dict]) -> None:
    bins = np.histogram_bin_edges(np.concatenate(list(samples.values())), 20)
    for (name, values), look in zip(samples.items(), looks, strict=True):
        axes.stairs(np.histogram(values, bins)[0] / len(values), bins, label=name, **look)
    axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))


_TWO_HISTOGRAMS = (
    {"color": REAL, "linewidth": 1.6},
    {"color": GENERATED, "fill": True, "alpha": 0.35, "zorder": 0},
)


def _condition_numbers(points: Points) -> Plot:
    figure, axes = new_plot()
    moving = [(o.generated, o.velocity.log_condition) for o in points.observations if o.velocity]
    generated, values = map(np.array, zip(*moving, strict=True))
    _histograms(axes, {"real": values[~generated], "generated": values[generated]}, _TWO_HISTOGRAMS)
    axes.set(xlabel="log₁₀ of the velocity matrix's condition number", ylabel="Videos")
    legend(figure)
    effect = velocity_effects(points.observations)["log_condition"]
    caption = f"Cohen's d {effect:+.2f}. Higher means that the patches move in fewer directions."
    return Plot("velocity-condition", "Velocity: condition number", caption, figure)


def _energies(points: Points) -> Plot:
    figure, axes = new_plot()
    effects = velocity_effects(points.observations)
    before, after = np.abs(effects["energy_before"]), np.abs(effects["energy_after"])
    _histograms(axes, {"before pooling": before, "after pooling": after}, _TWO_HISTOGRAMS)
    axes.set(xlabel="|Cohen's d| of a channel's velocity energy", ylabel="Channels")
    legend(figure)
    caption = (
        f"Mean |d| between real and generated: {before.mean():.2f} before the patches are "
        f"averaged, {after.mean():.2f} after."
    )
    return Plot("velocity-energy", "Velocity: energy per channel", caption, figure)
