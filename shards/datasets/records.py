"""What a listing gives its callers, and the drafts that the layout readers fill in."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

Split = Literal["train", "val", "test", "all"]

DEFAULT_SOURCES = ("real", "generated")  # by label, where the input names no source
SPLIT_WORDS = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


@dataclass(frozen=True, slots=True)
class Entry:
    """One video: a file or a folder of frames."""

    path: Path  # where to open it
    name: str  # what is stored and shared: unique in its dataset, and relative to the input
    label: int  # 0 real, 1 generated
    source: str  # the real source or the generator
    group: str | None = None  # videos of one group show the same content
    caption: str = ""


@dataclass(frozen=True)
class Protocol:
    """How a public benchmark is scored by its authors."""

    name: str
    split: str
    metrics: tuple[str, ...]  # of accuracy, recall, auc, ap, f1 and mean_auc
    note: str


@dataclass(frozen=True)
class Dataset:
    entries: tuple[Entry, ...]  # sorted by name
    layout: str
    labelled: bool  # False if any input was a bare file or a plain folder
    protocol: Protocol | None = None


@dataclass(slots=True)
class Draft:
    """An entry while its layout is being read."""

    path: Path
    name: str
    target: str  # the path with links resolved: equal targets are one video
    linked: bool = False
    label: int = 0
    source: str = ""
    group: str | None = None
    caption: str = ""
    split: str | None = None


@dataclass
class Listing:
    """What one input holds, in all its splits."""

    drafts: list[Draft]
    layout: str
    labelled: bool = True
    protocol: Protocol | None = None
