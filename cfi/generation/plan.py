"""Dividing the work into shards, in a way that no number of workers changes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.parallel import IO_THREADS, prefetch
from cfi.generation.resume import adopt_shards, pending
from cfi.shards.datasets import Entry
from cfi.shards.store import Manifest
from cfi.shards.store.receipts import Receipt, receipt_names, receipt_path


@dataclass(frozen=True)
class Part:
    """The videos of one shard."""

    name: str
    entries: Sequence[Entry]


def plan_parts(
    entries: Sequence[Entry], manifest: Manifest, folder: Path, *, per_shard: int
) -> list[Part]:
    """What `folder` lacks. `manifest` takes over the rest, and is written as unfinished.

    No new video is opened. A job that was stopped gets the parts that it had left, since files
    that failed before come last.
    """
    empty = adopt_shards(manifest, folder)
    # In the order of a hash, which mixes the sources.
    todo = sorted(
        pending(entries, manifest, folder),
        key=lambda entry: hashlib.sha256(entry.name.encode()).digest(),
    )
    failed = {each.file for each in manifest.skipped}
    groups = [[entry for entry in todo if (entry.name in failed) == again] for again in (0, 1)]
    manifest.write(folder)
    _drop_receipts(folder, keep=empty)

    taken = empty | {shard.name for shard in manifest.shards}
    names = (name for i in count() if (name := f"shard-{i:06d}.tar") not in taken)
    return [
        Part(next(names), group[i : i + per_shard])
        for group in groups
        for i in range(0, len(group), per_shard)
    ]


def finish(manifest: Manifest, parts: Sequence[Part], folder: Path) -> Manifest:
    if missing := {part.name for part in parts} - receipt_names(folder):
        raise CfiError(
            f"{folder} lacks {len(missing)} shards that other workers made. Give an --out that "
            "all machines share."
        )
    receipts = list(
        prefetch(lambda part: Receipt.read(folder, part.name), parts, workers=IO_THREADS)
    )
    manifest.shards += [receipt.shard for receipt in receipts if receipt.shard]
    manifest.shards.sort(key=lambda shard: shard.name)
    skipped = (each for receipt in receipts for each in receipt.skipped)
    manifest.skipped = sorted(skipped, key=lambda each: each.file)
    manifest.complete = True
    manifest.write(folder)
    _drop_receipts(folder, keep=set())
    return manifest


def _drop_receipts(folder: Path, *, keep: set[str]) -> None:
    paths = (receipt_path(folder, name) for name in receipt_names(folder) - keep)
    list(prefetch(lambda path: path.unlink(), paths, workers=IO_THREADS))
