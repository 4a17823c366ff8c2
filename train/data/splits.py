"""Holding videos out for validation."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from scipy.cluster.hierarchy import DisjointSet

from cfi.base.errors import CfiError
from cfi.base.seeds import digest
from cfi.train.data.source import Item


@dataclass(frozen=True)
class Split:
    train: list[Item]
    validation: list[Item]  # one window of each held-out video

    @property
    def held_out_reals(self) -> int:
        return sum(not item.label for item in self.validation)


def make_folds(items: Sequence[Item], *, share: float, seed: int) -> list[Split]:
    """Splits that hold out each group once, about `share` of them at a time.

    A group, with all its windows and their counterfactuals, stays on one side. Each source is
    spread evenly over the folds.
    """
    joined = _join_copies(items)
    kinds: dict[str, tuple[int, str]] = {}
    for item in items:
        kind, group = (item.label, item.source), joined[item.group]
        kinds[group] = min(kind, kinds.get(group, kind))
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
    # Scoring averages a video's windows, which only narrows its spread. So a threshold that is
    # set on single windows holds for videos of any length.
    order = sorted(items, key=lambda i: (i.window, not i.has_counterfactual, digest(seed, i.key)))
    firsts = {item.video: item for item in reversed(order)}.values()
    return [
        Split(
            [item for item in items if fold_of[joined[item.group]] != fold],
            [item for item in firsts if fold_of[joined[item.group]] == fold],
        )
        for fold in range(count)
    ]


def _join_copies(items: Sequence[Item]) -> dict[str, str]:
    """Groups that share a picture are one, under the first of their names."""
    groups, seen = DisjointSet(item.group for item in items), dict[str, str]()
    for item in items:
        groups.merge(item.group, seen.setdefault(item.fingerprint, item.group))
    firsts = ((min(subset), subset) for subset in groups.subsets())
    return {group: first for first, subset in firsts for group in subset}
