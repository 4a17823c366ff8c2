"""What the audit needs to know of a video, and which videos it looks at."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from cfi.base.seeds import seed_for
from cfi.shards.datasets import Entry
from cfi.shards.video import VideoInfo

CODEC = "codec"


@dataclass(frozen=True)
class Facts:
    entry: Entry
    info: VideoInfo
    fingerprint: str
    repeated_share: float | None = None


def unit(entry: Entry) -> str:
    """What a video is dealt out with: its group, or else itself."""
    return f"video {entry.name}" if entry.group is None else f"group {entry.group}"


def sample(entries: Sequence[Entry], most: int, seed: int) -> list[Entry]:
    """Up to `most` entries, in their order: as many real as generated, and sources taking turns."""
    if len(entries) <= most:
        return list(entries)
    sources = Counter(label for label, _ in {(entry.label, entry.source) for entry in entries})
    taken: Counter[tuple[int, str]] = Counter()
    turns = {}
    for entry in sorted(entries, key=lambda entry: seed_for(seed, unit(entry))):
        turns[entry.name] = taken[entry.label, entry.source] * sources[entry.label]
        taken[entry.label, entry.source] += 1
    chosen = set(sorted(turns, key=turns.__getitem__)[:most])
    return [entry for entry in entries if entry.name in chosen]


def properties(videos: Sequence[Facts]) -> dict[str, NDArray[np.float64]]:
    """Each property as (N, columns). What a file does not state is -1, which may itself tell."""
    infos = [video.info for video in videos]
    codecs = sorted({info.codec for info in infos})
    columns: dict[str, list] = {
        "frame rate": [[info.fps] for info in infos],
        "size": [[i.width * i.height, i.width, i.height, i.width / i.height] for i in infos],
        "duration": [[info.duration] for info in infos],
        CODEC: [[info.codec == codec for codec in codecs] for info in infos],
        "bit rate": [[info.bit_rate] for info in infos],
        "repeated frames": [[video.repeated_share] for video in videos],
    }
    return {name: np.nan_to_num(np.array(rows, float), nan=-1) for name, rows in columns.items()}
