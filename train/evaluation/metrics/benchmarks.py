"""Figures that can stand beside a public benchmark's published ones."""

from dataclasses import replace

from cfi.train.evaluation.metrics.figures import Figures, measure
from cfi.train.evaluation.table import ScoreTable

_CLOSED = "closedsource/"


def as_published(table: ScoreTable, name: str, *, resamples: int, seed: int) -> dict[str, Figures]:
    """The figures by title, at the papers' threshold. AIGVDBench has two sets of generators."""
    parts = {name: table.rows}
    closed = [row for row in table.rows if row.label and row.source.lower().startswith(_CLOSED)]
    if closed and len(closed) < table.generated.sum():
        apart = set(closed)
        parts = {
            f"{name}, open generators": [row for row in table.rows if row not in apart],
            f"{name}, closed generators": [row for row in table.rows if not row.label] + closed,
        }
    table = replace(table, threshold=table.midpoint)
    return {
        title: measure(replace(table, rows=rows), resamples=resamples, seed=seed)
        for title, rows in parts.items()
    }
