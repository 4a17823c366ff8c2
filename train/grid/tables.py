"""A grid's figures as mean ± deviation, in Markdown, CSV and LaTeX."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from cfi.base.files import write_json, write_text
from cfi.shards.tables import write_table
from cfi.train.evaluation import Figures
from cfi.train.runs.card import markdown_text

_TITLES = {
    "mean_auc": "Mean AUC",
    "worst_generator": "Worst generator",
    "worst_real_source": "Worst real source",
    "auc": "AUC",
    "ap": "AP",
    "f1": "F1",
    "accuracy": "Accuracy",
    "mean_source_accuracy": "Mean accuracy",
    "false_alarm_rate": "False alarms",
    "caught": "Caught",
}
_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", "±": r"$\pm$"}


@dataclass(frozen=True)
class Spread:
    mean: float
    deviation: float | None  # the sample deviation; None for one seed
    values: list[float]

    def __str__(self) -> str:
        deviation = "" if self.deviation is None else f" ± {100 * self.deviation:.1f}"
        return f"{100 * self.mean:.1f}{deviation}"


@dataclass(frozen=True)
class Measured:
    """One run on one set of videos."""

    published: Figures  # at a logit of 0, before any calibration, as in the papers
    calibrated: Figures  # at the run's own threshold

    def named(self) -> Iterator[tuple[str, float]]:
        each, own = self.published, self.calibrated
        plain = ("mean_auc", "auc", "ap", "f1", "accuracy", "mean_source_accuracy")
        named = [(name, getattr(each, name)) for name in (*plain, "transfer_auc", "recall")]
        named += [("false_alarm_rate", own.false_alarm_rate), ("caught", own.recall)]
        for g in each.generators:
            named += [("worst_generator", g.auc), (f"auc/{g.name}", g.auc)]
            named += [(f"accuracy/generated/{g.name}", g.accuracy)]
        for r in each.real_sources:
            named += [("worst_real_source", r.auc), (f"real_auc/{r.name}", r.auc)]
            named += [(f"accuracy/real/{r.name}", r.accuracy)]
        return ((name, found.value) for name, found in named if found.value is not None)


@dataclass(frozen=True)
class GridRow:
    test: str
    variant: str
    seeds: list[int]
    figures: dict[str, Spread]  # also "auc/<generator>", "real_auc/<source>" and "accuracy/…"

    @classmethod
    def of(cls, test: str, variant: str, by_seed: dict[int, list[Measured]]) -> "GridRow":
        """A seed's figure is the mean over its folds. A test set is one fold."""
        values = defaultdict(list)
        for folds in by_seed.values():
            found = defaultdict(list)
            for name, value in (pair for fold in folds for pair in fold.named()):
                found[name].append(value)
            for name, own in found.items():
                values[name].append(min(own) if name.startswith("worst") else fmean(own))
        spreads = {
            k: Spread(fmean(v), stdev(v) if len(v) > 1 else None, v) for k, v in values.items()
        }
        return cls(test, variant, list(by_seed), spreads)


def cells(rows: Sequence[GridRow], figures: Sequence[str] = tuple(_TITLES)) -> list[list[str]]:
    """The table in per cent, with its header first."""
    table = [["Test set", "Variant", *(_TITLES[name] for name in figures)]]
    table += [[r.test, r.variant, *(str(r.figures.get(k, "-")) for k in figures)] for r in rows]
    return table if len({row.test for row in rows}) > 1 else [line[1:] for line in table]


def write_tables(folder: Path, rows: Sequence[GridRow]) -> None:
    header, *body = cells(rows)
    align = "l" * (len(header) - len(_TITLES)) + "r" * len(_TITLES)

    rule = ["---:" if side == "r" else "---" for side in align]
    lines = [header, rule, *([markdown_text(cell) for cell in line] for line in body)]
    write_text(folder / "table.md", "".join(f"| {' | '.join(line)} |\n" for line in lines))

    head, *rest = (" & ".join(map(_latex_text, line)) + r" \\" for line in (header, *body))
    latex = [rf"\begin{{tabular}}{{{align}}}", r"\hline", head, r"\hline", *rest, r"\hline"]
    write_text(folder / "table.tex", "\n".join([*latex, r"\end{tabular}", ""]))

    write_table(
        folder / "table.csv",
        ["test", "variant", "figure", "mean", "deviation", "seeds"],
        [
            (
                r.test,
                r.variant,
                name,
                s.mean,
                "" if s.deviation is None else s.deviation,
                len(s.values),
            )
            for r in rows
            for name, s in r.figures.items()
        ],
    )
    write_json(folder / "table.json", rows)


def _latex_text(text: str) -> str:
    return re.sub(r"[\\~^<>|±&%$#_{}]", lambda found: _LATEX.get(found[0], "\\" + found[0]), text)
