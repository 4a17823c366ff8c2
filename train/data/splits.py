"""Holding videos out for validation."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from cfi.base.errors import CfiError
from cfi.base.seeds import digest
from cfi.train.data.source import Item

Kind = tuple[int, str]  # a label and a source

MOST_FOLDS = 5
_DOMINANT = 2 / 3  # without a source of a larger share, too little is left to learn from


@dataclass(frozen=True)
class Split:
    train: list[Item]
    validation: list[Item]  # one window of each held-out video

    @property
    def held_out_reals(self) -> int:
        return sum(not item.label for item in self.validation)


def make_folds(items: Sequence[Item], *, share: float, seed: int) -> Iterator[Split]:
    """Splits that hold out each group once, about `share` of them at a time.

    A group, with all its windows and their counterfactuals, stays on one side. Each source is
    spread evenly over the folds.
    """
    joined, kinds = _groups(items)
    groups = Counter(label for label, _ in kinds.values())
    if groups[0] < 2:
        raise CfiError(
            f"Training needs at least 2 independent real videos, and the data has {groups[0]}. "
            "Add real footage, or check the groups."
        )
    count = min(round(1 / share), groups[0])
    dealt: Counter[int] = Counter()
    fold_of = {}
    for group in sorted(kinds, key=lambda group: (kinds[group], digest(seed, group))):
        label = kinds[group][0]
        fold_of[group] = dealt[label] % count if groups[label] > 1 else None  # a lone one trains
        dealt[label] += 1
    firsts = first_windows(items, seed=seed)
    return (
        Split(
            [item for item in items if fold_of[joined[item.group]] != fold],
            [item for item in firsts if fold_of[joined[item.group]] == fold],
        )
        for fold in range(count)
    )


def first_windows(items: Sequence[Item], *, seed: int) -> list[Item]:
    """One window of each video.

    Scoring averages a video's windows, which only narrows its spread. So a threshold that is set
    on single windows holds for videos of any length.
    """
    order = sorted(items, key=lambda i: (i.window, not i.has_counterfactual, digest(seed, i.key)))
    return list({item.video: item for item in reversed(order)}.values())


def deal_sources(sizes: Mapping[Kind, int], folds: int) -> dict[Kind, int]:
    """A fold for each source, so that the folds hold about as many videos of each class."""
    held: Counter[tuple[int, int]] = Counter()
    fold_of = {}
    for kind in sorted(sizes, key=lambda kind: (-sizes[kind], kind)):
        fold_of[kind] = fold = min(range(folds), key=lambda fold: held[kind[0], fold])
        held[kind[0], fold] += sizes[kind]
    return fold_of


def deal_unseen(items: Sequence[Item], *, by_source: bool) -> dict[str, int]:
    """A fold for each item's key. Groups stay whole. With `by_source` so do sources, unless one
    is most of its class.
    """
    joined, kinds = _groups(items)
    sizes = Counter(kinds.values())
    for label in (0, 1):
        own = [size for kind, size in sizes.items() if kind[0] == label]
        if own and (not by_source or max(own) > _DOMINANT * sum(own)):
            kinds |= {g: (label, digest(g)) for g, kind in kinds.items() if kind[0] == label}
    sizes = Counter(kinds.values())
    fold_of = deal_sources(sizes, max(2, min(MOST_FOLDS, sum(not kind[0] for kind in sizes))))
    return {item.key: fold_of[kinds[joined[item.group]]] for item in items}


def _groups(items: Sequence[Item]) -> tuple[dict[str, str], dict[str, Kind]]:
    """The group that each item's own is part of, and the source that each of those counts as."""
    joined = join_copies(items)
    kinds: dict[str, Kind] = {}
    for item in items:
        kind, group = (item.label, item.source), joined[item.group]
        kinds[group] = min(kind, kinds.get(group, kind))
    return joined, kinds


def join_copies(items: Sequence[Item]) -> dict[str, str]:
    """Groups that share a picture are one, under the first of their names."""
    groups, seen = DisjointSet(item.group for item in items), dict[str, str]()
    for item in items:
        groups.merge(item.group, seen.setdefault(item.fingerprint, item.group))
    firsts = ((min(subset), subset) for subset in groups.subsets())
    return {group: first for first, subset in firsts for group in subset}
