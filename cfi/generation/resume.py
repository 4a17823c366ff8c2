"""Finding out what an earlier job left to do."""

from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

from cfi.base.errors import CfiError
from cfi.base.progress import note
from cfi.generation.videos import Video
from cfi.shards.store import MANIFEST, Manifest, ShardSet


def adopt_shards(manifest: Manifest, folder: Path) -> None:
    """Take over the sound shards in `folder`, which must have been made in the same way."""
    if not (folder / MANIFEST).exists():
        return
    earlier = Manifest.read(folder)
    if not earlier.shards:
        return
    was, now = _recipe(earlier), _recipe(manifest)
    changed = [
        f"{key} was {was[key]}, now {now[key]}" for key in now if was.get(key, now[key]) != now[key]
    ]
    if changed:
        raise CfiError(
            f"{folder} was made with other settings ({'; '.join(changed)}). Use a new --out, or "
            f"continue with --config {folder / 'config.yaml'}."
        )
    manifest.vaes = earlier.vaes | manifest.vaes
    for shard in earlier.shards:
        if fault := shard.fault(folder):
            note(f"{shard.name} is {fault}, and will be made again.")
        else:
            manifest.shards.append(shard)


def _recipe(manifest: Manifest) -> dict[str, Any]:
    clip = {f"clip.{key}": value for key, value in vars(manifest.sampling).items()}
    return clip | manifest.settings | manifest.vaes


def pending(videos: Sequence[Video], manifest: Manifest, folder: Path) -> list[Video]:
    """The videos not yet stored, in the order of their identities, which mixes the sources."""
    stored = {name: known for shard in manifest.shards for name, known in shard.videos.items()}
    todo = []
    for video in videos:
        identity = stored.pop(video.entry.name, None)
        if identity is None:
            todo.append(video)
        elif identity != video.identity:
            raise CfiError(
                f"{folder} holds a {video.entry.name} with other content, label, source, group "
                "or caption. Use a new --out; `cfi train` takes several shard sets."
            )
    if stored:
        _refuse_renamed(todo, stored.keys(), manifest, folder)
        note(
            f"{len(stored)} stored videos, such as {min(stored)}, are not in this input. They stay."
        )
    return sorted(todo, key=lambda video: video.identity)


def _refuse_renamed(
    todo: Sequence[Video], gone: Set[str], manifest: Manifest, folder: Path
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
