"""Finding out what an earlier job left to do."""

from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any

from cfi.base.errors import CfiError, VideoError
from cfi.base.parallel import IO_THREADS, prefetch
from cfi.base.progress import note, progress
from cfi.generation.videos import Video, identify
from cfi.shards.datasets import Entry
from cfi.shards.store import MANIFEST, Manifest, ShardSet
from cfi.shards.store.receipts import read_progress


def adopt_shards(manifest: Manifest, folder: Path) -> set[str]:
    """Take over the sound shards in `folder`, which must have been made in the same way.

    Returns the names under which an unfinished job found nothing to store.
    """
    if not (folder / MANIFEST).exists():
        return set()
    earlier, empty = read_progress(folder)
    if not earlier.shards:
        return set()
    now = _recipe(manifest)
    # A switch that a set does not mention was off.
    was = {key: False for key, value in now.items() if isinstance(value, bool)} | _recipe(earlier)
    changed = [
        f"{key} was {was[key]}, now {now[key]}" for key in now if was.get(key, now[key]) != now[key]
    ]
    if changed:
        raise CfiError(
            f"{folder} was made with other settings ({'; '.join(changed)}). Use a new --out, or "
            f"continue with --config {folder / 'config.yaml'}."
        )
    manifest.vaes = earlier.vaes | manifest.vaes
    manifest.skipped = earlier.skipped
    faults = prefetch(lambda shard: shard.fault(folder), earlier.shards, workers=IO_THREADS)
    with progress("Checking shards", len(earlier.shards)) as advance:
        for shard, fault in zip(earlier.shards, faults, strict=True):
            if fault:
                note(f"{shard.name} is {fault}, and will be made again.")
            else:
                manifest.shards.append(shard)
            advance()
    return empty


def _recipe(manifest: Manifest) -> dict[str, Any]:
    clip = {f"clip.{key}": value for key, value in vars(manifest.sampling).items()}
    return clip | manifest.settings | manifest.vaes


def pending(entries: Sequence[Entry], manifest: Manifest, folder: Path) -> list[Entry]:
    """The videos not yet stored. Those that are must not have changed."""
    stored = {name: known for shard in manifest.shards for name, known in shard.videos.items()}
    todo = [entry for entry in entries if entry.name not in stored]
    known = [entry for entry in entries if entry.name in stored]
    for video in _identified(known):
        if video.identity != stored[video.entry.name]:
            raise CfiError(
                f"{folder} holds a {video.entry.name} with other content, label, source, group "
                "or caption. Use a new --out; `cfi train` takes several shard sets."
            )
    if gone := stored.keys() - {entry.name for entry in known}:
        _refuse_renamed(_identified(todo), gone, manifest, folder)
        note(f"{len(gone)} stored videos, such as {min(gone)}, are not in this input. They stay.")
    return todo


def _identified(entries: Sequence[Entry]) -> Iterator[Video]:
    def attempt(entry: Entry) -> Video | None:
        with suppress(VideoError):  # a stored one stays, and a new one is named when it is read
            return identify(entry)
        return None

    return filter(None, prefetch(attempt, entries, workers=IO_THREADS))


def _refuse_renamed(
    todo: Iterator[Video], gone: Set[str], manifest: Manifest, folder: Path
) -> None:
    """A video that was moved, say from real/ to fake/, would be stored under both names."""
    arrived, shards = {video.group: video.entry.name for video in todo}, ShardSet(folder)
    for shard in manifest.shards:
        for sample in shards.read(shard) if arrived and gone & shard.videos.keys() else ():
            record = sample.record
            if record.file in gone and record.group in arrived:
                raise CfiError(
                    f"{folder} holds {record.file}, which seems to be {arrived[record.group]} now. "
                    "Use a new --out, so that it is not stored twice."
                )
