"""manifest.json: what a shard set holds, and how it was made."""

from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

from pydantic import Field

from cfi.base.files import plain, read_json, sha256, write_json
from cfi.base.skips import Skipped
from cfi.shards.video import Sampling

FORMAT_VERSION = 1
MANIFEST = "manifest.json"


@dataclass(frozen=True, kw_only=True)
class Shard:
    name: Annotated[str, Field(pattern=r"^shard-\d{1,12}\.tar$")]  # never a path, a URL or a pipe
    size: Annotated[int, Field(ge=0, lt=2**63)]
    sha256: str
    samples: int
    views: dict[str, int]  # by role
    sources: dict[str, int]  # videos, by "real/<source>" and "generated/<generator>"
    videos: dict[str, str]  # each file's name and identity

    def fault(self, folder: Path) -> str | None:
        path = folder / self.name
        if not path.is_file():
            return "missing"
        if (size := path.stat().st_size) < self.size:
            return "cut short"
        return None if size == self.size and sha256(path) == self.sha256 else "altered"


@dataclass(frozen=True)
class Selection:
    """Which of its input's videos the last job took."""

    split: str = "train"
    fraction: float = 1.0
    exclude: tuple[str, ...] = ()


@dataclass(kw_only=True)
class Manifest:
    format_version: int = FORMAT_VERSION
    complete: bool = False
    sampling: Sampling
    settings: dict[str, Any]  # by dotted name: those that shape the samples
    vaes: dict[str, dict[str, str | None]]
    selection: Selection = field(default_factory=Selection)
    shards: list[Shard] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)

    @property
    def counts(self) -> dict[str, Any]:
        views: Counter[str] = Counter()
        sources: Counter[str] = Counter()
        for shard in self.shards:
            views.update(shard.views)
            sources.update(shard.sources)
        return {
            "videos": sources.total(),
            "samples": sum(shard.samples for shard in self.shards),
            "skipped": len(self.skipped),
            "views": dict(sorted(views.items())),
            "sources": dict(sorted(sources.items())),
        }

    def write(self, folder: Path) -> None:
        head = {"format_version": self.format_version, "counts": self.counts}
        write_json(folder / MANIFEST, head | plain(self))

    @classmethod
    def read(cls, folder: Path) -> "Manifest":
        return read_json(folder / MANIFEST, cls, newest_version=FORMAT_VERSION)
