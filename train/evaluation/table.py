"""One detector's scores on a set of videos, in memory and as scores.csv."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from cfi.base.errors import CfiError
from cfi.base.skips import Skipped
from cfi.shards import tables
from cfi.shards.datasets import Dataset, Entry
from cfi.shards.datasets.names import shareable_parts, without_secrets
from cfi.shards.datasets.records import DEFAULT_SOURCES

_COLUMNS = ("path", "label", "source", "group", "score")
_NO_SCORE = ("", "nan", "na", "n/a", "#n/a", "none", "null")


@dataclass(frozen=True, slots=True)
class Row:
    name: str
    label: int
    source: str
    group: str | None
    score: float

    @classmethod
    def of(cls, entry: Entry, score: float) -> "Row":
        return cls(entry.name, entry.label, entry.source, entry.group, score)


@dataclass(frozen=True)
class ScoreTable:
    """A score above `threshold` means generated. `false_alarm_rate` is the rate it was set for.

    `generators` and `real_sources` are those seen in training, or None if they are not known.
    `midpoint` is the score of a logit of 0, which is the papers' threshold.
    """

    name: str
    rows: Sequence[Row]
    threshold: float = 0.5
    false_alarm_rate: float | None = None
    generators: Collection[str] | None = None
    real_sources: Collection[str] | None = None
    failures: Sequence[Skipped] = ()
    midpoint: float = 0.5

    @cached_property
    def scores(self) -> NDArray[np.float64]:
        return np.array([row.score for row in self.rows], float)

    @cached_property
    def generated(self) -> NDArray[np.bool_]:
        return np.array([row.label for row in self.rows], bool)

    @cached_property
    def ascending(self) -> NDArray[np.intp]:
        return np.argsort(self.scores, kind="stable")

    @cached_property
    def groups(self) -> NDArray[np.intp]:
        """Each row's group as a number from 0. A row without a group is one of its own."""
        keys = [(row.group is None, row.group or row.name) for row in self.rows]
        numbers = {key: number for number, key in enumerate(sorted(set(keys)))}
        return np.array([numbers[key] for key in keys])

    @cached_property
    def _sources(self) -> dict[tuple[int, str], NDArray[np.intp]]:
        members = defaultdict(list)
        for index, row in enumerate(self.rows):
            members[row.label, row.source].append(index)
        return {source: np.array(members[source]) for source in sorted(members)}

    def by_source(self) -> Iterator[tuple[int, str, NDArray[np.bool_]]]:
        """Each source's label, name and rows, the real ones first."""
        for (label, name), members in self._sources.items():
            mask = np.zeros(len(self.rows), bool)
            mask[members] = True
            yield label, name, mask

    def seen(self, label: int, source: str) -> bool | None:
        """Whether a source was in training. None if that is unknown, as it is for unnamed ones."""
        known = self.generators if label else self.real_sources
        if known is None or (known and source == DEFAULT_SOURCES[label]):
            return None
        if is_among(source, known):
            return True
        return None if DEFAULT_SOURCES[label] in known else False


def is_among(name: str, known: Collection[str]) -> bool:
    """Whether a source is a known one, however a dataset spells it: open-sora is T2V/Open-Sora."""

    def parts(text: str) -> list[str]:
        return ["".join(filter(str.isalnum, part)) or part for part in text.casefold().split("/")]

    own = parts(name)
    return any(own[-len(other) :] == other[-len(own) :] for other in map(parts, known))


def write_scores(path: Path, table: ScoreTable) -> None:
    tables.write_table(path, _COLUMNS, map(astuple, table.rows))


def read_scores(
    path: Path, dataset: Dataset | None = None, *, threshold: float = 0.5
) -> ScoreTable:
    """Any detector's scores. With a `dataset`, that says which videos count and what they are."""
    required = ("path", "score") if dataset else ("path", "label", "score")
    optional = [column for column in _COLUMNS if column not in required]
    lines: dict[str, tables.Row] = {}
    for line in tables.read_table(path, required=required, optional=optional):
        if not (name := _shareable(line["path"])):
            raise line.error("the path is empty. Name the video, or remove the row.")
        if (first := lines.setdefault(name, line)) is not line:
            raise line.error(f"{name} is also on line {first.line}. Keep one score for each video.")
    if not lines:
        raise CfiError(f"{path} has no rows. Give a file with one row for each video.")

    if dataset:
        pairs = _match(dataset.entries, lines)
    else:
        pairs = [(_entry(name, lines[name]), lines[name]) for name in sorted(lines)]
    rows, missing = [], []
    for entry, found in pairs:
        if found is None or found["score"].casefold() in _NO_SCORE:
            missing.append(Skipped(entry.name, f"it has no score in {path.name}"))
        elif found["label"] and found.parse("label", tables.parse_label) != entry.label:
            truth = DEFAULT_SOURCES[entry.label]
            raise found.error(f"{entry.name} is {truth} in the dataset. Label 1 means generated.")
        else:
            rows.append(Row.of(entry, found.parse("score", tables.parse_number)))
    if 2 * len(missing) > len(pairs):
        raise CfiError(
            f"{path} has no score for {len(missing)} of {len(pairs)} videos, such as "
            f"{missing[0].file}. Give each a row whose path ends like that."
        )
    name = path.resolve().parent.name if path.stem == "scores" else path.stem
    return ScoreTable(name or path.stem, rows, threshold, failures=missing)


def _shareable(path: str) -> str:
    path = without_secrets(path).replace("\\", "/").removeprefix("./")
    return "/".join(shareable_parts(path)) if path.startswith("/") or path[1:3] == ":/" else path


def _entry(name: str, line: tables.Row) -> Entry:
    label = line.parse("label", tables.parse_label)
    source, group = (line.parse(column, tables.parse_name) for column in ("source", "group"))
    return Entry(Path(name), name, label, source or DEFAULT_SOURCES[label], group or None)


def _match(
    entries: Sequence[Entry], lines: dict[str, tables.Row]
) -> list[tuple[Entry, tables.Row | None]]:
    """Another tool's paths start elsewhere, so a row and a video match if one ends in the other."""

    def endings(name: str) -> list[str]:
        parts = name.split("/")
        return ["/".join(parts[start:]) for start in range(len(parts))]

    names = {_shareable(entry.name): entry.name for entry in entries}
    ending_in = defaultdict(list)
    for name in names:
        for ending in endings(name):
            ending_in[ending].append(name)
    found: dict[str, tables.Row] = {}
    for path, line in lines.items():
        whole = [ending for ending in endings(path) if ending in names]
        fits = whole[:1] or ending_in.get(path, [])
        if len(fits) > 1:
            raise line.error(f"{path} may be {fits[0]} or {fits[1]}. Write more of its path.")
        if fits and (first := found.setdefault(names[fits[0]], line)) is not line:
            raise line.error(f"this and line {first.line} both end in {fits[0]}. Keep one of them.")
    return [(entry, found.get(entry.name)) for entry in entries]
