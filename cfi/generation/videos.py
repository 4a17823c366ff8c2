"""Choosing and identifying the videos to learn from."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from cfi.base.errors import VideoError
from cfi.base.files import StrPath
from cfi.base.progress import note
from cfi.base.seeds import digest
from cfi.models.backbones import backbone_input
from cfi.settings import Settings
from cfi.shards.datasets import Entry, find_videos
from cfi.shards.suffixes import IMAGE_SUFFIXES
from cfi.shards.video import Sampling

_PEEK_BYTES = 2**16


@dataclass(frozen=True)
class Video:
    entry: Entry
    identity: str
    group: str


def training_entries(videos: StrPath | Sequence[StrPath], settings: Settings) -> list[Entry]:
    data = settings.data
    split = data.split or "train"
    dataset = find_videos(videos, split=split, fraction=data.fraction, seed=settings.seed)
    if not dataset.labelled:
        note("Videos without a label count as real.")
    chosen = data.chosen_sources({entry.source for entry in dataset.entries})
    return [entry for entry in dataset.entries if entry.source in chosen]


def sampling_for(settings: Settings) -> Sampling:
    """The clips that the backbone in `settings` needs."""
    clip = settings.clip
    frames, size = backbone_input(settings.backbone, frames=clip.frames, size=clip.size)
    return Sampling(frames=frames, seconds=clip.seconds, size=size, fit=clip.fit)


def identify(entry: Entry) -> Video:
    """Without a group of its own, a video shares one with its exact copies."""
    try:
        content = _content(entry.path)
    except OSError as error:
        raise VideoError(str(error.strerror).lower()) from error
    identity = digest(entry.name, entry.label, entry.source, entry.group, entry.caption, content)
    return Video(entry, identity, entry.group or content)


def _content(path: Path) -> str:
    """A name for the bytes, from their count, start and end, so that planning stays quick."""
    if path.is_dir():
        frames = sorted(p for p in path.glob("[!.]*") if p.suffix.lower() in IMAGE_SUFFIXES)
        return digest(len(frames), [_content(frame) for frame in frames[:1] + frames[-1:]])
    size = path.stat().st_size
    if size == 0:  # also a named pipe, which would block
        raise VideoError("the file is empty")
    with path.open("rb") as file:
        head = file.read(_PEEK_BYTES)
        file.seek(max(0, size - _PEEK_BYTES))
        return digest(size, hashlib.sha256(head + file.read()).hexdigest())
