"""The part of a dataset that was asked for: a split, a fraction."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.progress import note
from cfi.base.seeds import seed_for
from cfi.shards.datasets.records import Draft, Entry, Listing, Split


def pick_split(listing: Listing, split: Split, path: Path) -> list[Draft]:
    present = {draft.split for draft in listing.drafts}
    named = [name for name in ("train", "val", "test") if name in present]
    if split == "all" and len(named) > 1:
        note(f"Taking the {' and '.join(named)} splits of {path} together.")
    if split == "all" or not named:
        return listing.drafts
    if None in present:
        stray = next(draft for draft in listing.drafts if draft.split is None)
        raise CfiError(
            f"{path} has splits, but {stray.name} is in none of them. "
            "Put it in one, or take everything with data.split=all."
        )
    if split not in named:
        raise CfiError(
            f"{path} ({listing.layout}) has no {split} split, only {' and '.join(named)}. "
            f"To use it all the same, add data.split={named[-1]}."
        )
    return [draft for draft in listing.drafts if draft.split == split]


def pick_fraction(entries: Sequence[Entry], fraction: float, seed: int) -> tuple[Entry, ...]:
    """Whole groups, in the order of their hashes. A larger fraction holds every smaller one."""
    if fraction == 1:
        return tuple(entries)
    keys = [
        ("video", entry.name) if entry.group is None else ("group", entry.group)
        for entry in entries
    ]
    sources = defaultdict(set)
    for key, entry in zip(keys, entries, strict=True):
        sources[key].add((entry.label, entry.source))
    # Groups that span the same sources are interchangeable, so each such kind gets its share.
    kinds = defaultdict(list)
    firsts: dict[tuple[int, str], tuple[str, str]] = {}
    for key in sorted(sources, key=lambda key: seed_for(seed, key)):
        kinds[tuple(sorted(sources[key]))].append(key)
        for source in sources[key]:
            firsts.setdefault(source, key)
    chosen = set(firsts.values())  # no source vanishes
    for kind, members in kinds.items():
        # Rounding at random keeps the total right where there are many small kinds.
        chosen.update(members[: int(fraction * len(members) + seed_for(seed, kind) / 2**48)])
    return tuple(entry for key, entry in zip(keys, entries, strict=True) if key in chosen)
