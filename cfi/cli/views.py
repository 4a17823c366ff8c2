"""What the commands print. Users' text is never read as markup."""

import json
import shlex
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.console import Console
from rich.table import Column, Table

from cfi.base.files import plain

if TYPE_CHECKING:
    from cfi.train.runs import Prediction

_SPANS_NAMED = 8
console = Console(markup=False, emoji=False, highlight=False)


def say(text: str) -> None:
    console.print(text, soft_wrap=True)


def show_json(value: Any) -> None:
    print(json.dumps(plain(value)), flush=True)


def show_facts(title: str, facts: Mapping[str, str]) -> None:
    table = Table.grid(Column(style="bold", no_wrap=True), Column(overflow="fold"), padding=(0, 2))
    for name, value in facts.items():
        table.add_row(name, value)
    say(title)
    console.print(table)


def show_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    columns = (Column(title, overflow="fold", no_wrap=not i) for i, title in enumerate(header))
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False, collapse_padding=True)
    for row in rows:
        table.add_row(*row)
    console.print(table)


def suggest(*words: object) -> None:
    say(f"Next: {shlex.join(map(str, words))}")


def show_prediction(prediction: "Prediction") -> None:
    if prediction.caution:
        return say(f"{prediction.path}: no verdict: {prediction.caution}")
    rate = prediction.false_alarm_rate
    basis = "uncalibrated" if rate is None else f"for {100 * rate:.3g}% false alarms"
    say(
        f"{prediction.path}: {prediction.verdict} (score {prediction.score:.3f}; threshold "
        f"{prediction.threshold:.3f}, {basis})"
    )
    windows = prediction.windows
    if len(windows) > 1 and prediction.flagged:
        above = sum(window.score > prediction.threshold for window in windows)
        chance = "" if rate is None else f" (about {rate * len(windows):.1f} would by chance)"
        spans = [f"{start:.1f}-{end:.1f} s" for start, end in prediction.flagged]
        listed = ", ".join(spans[:_SPANS_NAMED]) + (", ..." if spans[_SPANS_NAMED:] else "")
        say(f"  {above} of {len(windows)} windows look generated{chance}: {listed}")
