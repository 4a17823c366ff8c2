"""A grid's figures as mean ± deviation, in Markdown, CSV and LaTeX."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, stdev

from cfi.base.files import write_json, write_text
from cfi.shards.tables import write_table
from cfi.train.evaluation import Figures
from cfi.train.runs.card import markdown_text

_TITLES = {
    "mean_auc": "Mean AUC",
    "auc": "AUC",
    "ap": "AP",
    "f1": "F1",
    "accuracy": "Accuracy",
    "mean_source_accuracy": "Mean accuracy",
    "false_alarm_rate": "False alarms",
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
class GridRow:
    test: str
    variant: str
    seeds: list[int]
    figures: dict[str, Spread]  # also "auc/<generator>" and "accuracy/<role>/<source>"

    @classmethod
    def of(cls, test: str, variant: str, by_seed: dict[int, Figures]) -> "GridRow":
        values: dict[str, list[float]] = {}
        for each in by_seed.values():
            named = {name: getattr(each, name) for name in (*_TITLES, "transfer_auc", "recall")}
            named |= {f"auc/{g.name}": g.auc for g in each.generators}
            named |= {f"accuracy/generated/{g.name}": g.accuracy for g in each.generators}
            named |= {f"accuracy/real/{r.name}": r.accuracy for r in each.real_sources}
            for name, estimate in named.items():
                if estimate.value is not None:
                    values.setdefault(name, []).append(estimate.value)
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
