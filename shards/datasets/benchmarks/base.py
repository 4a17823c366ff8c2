"""What the readers of the public benchmarks share."""

import json
import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from cfi.base.errors import CfiError
from cfi.shards.datasets.records import Draft, Protocol
from cfi.shards.datasets.walk import Folder
from cfi.shards.tables import read_text

T = TypeVar("T")
SPLITS = ("train", "val", "test")


class Benchmark(ABC):
    """Reads one input. Patterns search absolute paths, so a part of a download is known too."""

    protocol: ClassVar[Protocol]
    # How to get the official splits, where the folders alone do not give them.
    split_advice: ClassVar[str] = ""

    def __init__(self, *, use_lists: bool = True) -> None:
        self._read: dict[str, dict[str, Any]] = {}
        self._use_lists = use_lists
        self.unlisted = 0  # videos left out because the official lists lack them

    def lists(self, read: Callable[[str], dict[str, T]], place: str) -> dict[str, T]:
        """The table that `read` makes of the authors' lists at `place`, read only once."""
        if self._use_lists and place not in self._read:
            self._read[place] = read(place)
        return self._read.get(place, {})

    @abstractmethod
    def marks(self, folder: Folder) -> bool:
        """Whether this one folder shows that the input is this benchmark."""

    @abstractmethod
    def place(self, folder: Folder) -> list[Draft] | None:
        """Labelled copies of the drafts that belong, or None if the layout has no such folder."""


def placed(
    draft: Draft,
    label: int,
    source: str,
    split: str | None,
    group: str | None = None,
    caption: str = "",
) -> Draft:
    return Draft(
        draft.path, draft.name, draft.target, draft.linked, label, source, group, caption, split
    )


def pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


def squash(name: str) -> str:
    """`Show_1`, `show-1` and `show1` are one name."""
    return re.sub(r"[\W_]", "", name).lower()


def by_spelling(*names: str, **other_spellings: str) -> Mapping[str, str]:
    """A table from squashed folder names to the sources' names."""
    return {squash(name): name for name in (*names, *other_spellings.values())} | other_spellings


def video_id(name: str) -> str:
    """The file name without its container's suffix. Ids hold dots, and frame folders no suffix."""
    return re.sub(r"\.(?:mp4|avi|gif|mov|mkv|webm)$", "", name, flags=re.IGNORECASE)


def find_above(folder: Path, name: str, *, levels: int) -> Path | None:
    """`name` in `folder` or in one of its nearest `levels` parents."""
    places = (parent / name for parent in (folder, *folder.parents)[: levels + 1])
    return next((place for place in places if place.exists()), None)


def read_captions(path: Path, *, key: str, caption: str) -> dict[str, str]:
    """A JSON-lines file as a table from video id to caption."""
    captions = {}
    for number, line in enumerate(read_text(path).split("\n"), 1):
        try:
            if line.strip():
                row = json.loads(line)
                captions[video_id(row[key])] = (row.get(caption) or "").strip()
        except (ValueError, KeyError, TypeError, AttributeError, RecursionError):
            raise CfiError(
                f"{path}, line {number}, is not a JSON object with {key}. Download the file again."
            ) from None
    return captions
