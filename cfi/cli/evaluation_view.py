"""Evaluations and audits in the terminal."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from cfi.train.audit.results import Audit, Finding
from cfi.train.evaluation.results import Evaluation
from cfi.train.report import tables
from cfi.train.report.tables import Cell, Grid

_MOST_NAMED = 10
_STYLES = {"good": "green", "caution": "yellow", "bad": "red"}


def show_evaluation(evaluation: Evaluation, console: Console) -> None:
    """The details first and the answer last, where the eye is when the command ends."""
    for run in evaluation.runs:
        if len(evaluation.runs) > 1:
            console.rule(_text(run.name, "bold"))
        _show_grids(tables.of_run(run, _MOST_NAMED), console)
    overall = [*tables.published(evaluation), tables.headline(evaluation)]
    _show_grids([*overall, tables.differences(evaluation.differences)], console)
    for sentence in tables.conditions(evaluation):
        console.print(_text(sentence), end="\n\n")
    for run in evaluation.runs:
        verdict = run.verdict
        console.print(_text(f"{run.name}: {verdict.headline}", f"bold {_STYLES[verdict.level]}"))
        console.print(_text(verdict.summary))
        _show_findings(verdict.findings, console)


def show_audit(audit: Audit, console: Console) -> None:
    failures = tables.failures(audit.failures, _MOST_NAMED)
    _show_grids([*tables.of_audit(audit, _MOST_NAMED), failures], console)
    _show_findings(audit.findings, console)


def _text(text: str, style: str = "") -> Text:
    """Names come from strangers: neither markup nor escape codes in them take effect."""
    return Text("".join(each if each.isprintable() else "?" for each in text), style)


def _value(cell: Cell) -> Text:
    return _text(f"! {cell.text}", "bold yellow") if cell.alarm else _text(cell.text)


def _table(grid: Grid) -> Table:
    """Details go beside their values if one column has any, and below them if several do."""
    detailed = {
        index for row in grid.rows for index, cell in enumerate(row) if index and cell.detail
    }
    beside = detailed.pop() if len(detailed) == 1 else None
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, padding=(0, 1, 0, 0))
    for index, name in enumerate(grid.header):
        is_number = index and not grid.prose
        table.add_column(_text(name), justify="right" if is_number else "left", overflow="fold")
        if index == beside:
            table.add_column(overflow="fold")
    for row in grid.rows:
        texts = []
        for index, cell in enumerate(row):
            value, detail = _value(cell), _text(cell.detail, "dim")
            if index == beside:
                texts += [value, detail]
            else:
                texts.append(Text("\n" if index else " ").join(filter(None, (value, detail))))
        table.add_row(*texts)
    return table


def _show_grids(grids: Iterable[Grid], console: Console) -> None:
    for grid in grids:
        if grid.rows:
            console.print(_text(grid.title, "bold"))
            console.print(_table(grid))
            if grid.note:
                console.print(_text(grid.note, "dim"))
            console.print()


def _show_findings(findings: Sequence[Finding], console: Console) -> None:
    table = Table.grid(Column(no_wrap=True), Column(overflow="fold"), padding=(0, 1))
    for finding in findings:
        text = Text.assemble(_text(f"{finding.topic}: ", "bold"), _text(finding.text))
        table.add_row(_text(finding.level, _STYLES[finding.level]), text)
    console.print(table)
    console.print()
