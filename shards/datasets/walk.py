"""The videos below a folder, found from directory entries alone."""

import os
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.shards.datasets.records import Draft
from cfi.shards.suffixes import IMAGE_SUFFIXES, VIDEO_SUFFIXES
from cfi.shards.tables import label_word

_CLUTTER = {"__MACOSX", "$RECYCLE.BIN", "System Volume Information", "lost+found", "@eaDir"}
_DIGIT = re.compile(r"\d")


@dataclass
class Folder:
    """A folder and the videos directly in it."""

    root: Path  # the input, absolute
    parts: tuple[str, ...]  # the way from the input to this folder
    drafts: list[Draft]

    @cached_property
    def address(self) -> str:
        """The absolute path between forward slashes, for patterns to search."""
        return "/".join((self.root.as_posix().rstrip("/"), *self.parts, ""))


def absolute(path: Path) -> Path:
    """`path` without `..`, and with its links kept: a link's name can carry the label."""
    return Path(os.path.normpath(path.absolute()))


def walk(root: Path) -> list[Folder]:
    """Every folder that holds videos, in a fixed order. A `root` of frames gives none."""
    found: list[Folder] = []
    followed: set[str] = set()
    top = absolute(root)

    def visit(path: Path, parts: tuple[str, ...], trail: tuple[str, ...], linked: bool) -> bool:
        """Record the videos at and below `path`, or return True if it is itself one."""
        videos, folders, frames = _scan(path)
        before = len(found)
        prefix = "".join(f"{part}/" for part in parts)

        def draft(entry: os.DirEntry[str]) -> Draft:
            target, is_link = f"{trail[-1]}{os.sep}{entry.name}", entry.is_symlink()
            if is_link:
                target = os.path.realpath(target)
            return Draft(path / entry.name, prefix + entry.name, target, linked or is_link)

        drafts = list(map(draft, videos))
        for entry in folders:
            child = draft(entry)
            if entry.is_symlink():
                link = f"{trail[-1]}{os.sep}{entry.name}"
                if link in followed or any(Path(up).is_relative_to(child.target) for up in trail):
                    continue
                followed.add(link)
            if visit(child.path, (*parts, entry.name), (*trail, child.target), child.linked):
                drafts.append(child)
        if drafts:
            found.append(Folder(top, parts, drafts))
        return len(found) == before and _are_frames(path, frames)

    visit(root, (), (os.path.realpath(root),), False)
    return sorted(found, key=lambda folder: folder.parts)


def holds_frames(folder: Path) -> bool:
    return _are_frames(folder, _scan(folder)[2])


def _are_frames(folder: Path, numbered_images: int) -> bool:
    """Images directly in `real/` or `fake/` are a set of photographs, not one video."""
    return numbered_images > 1 and label_word(folder.name) is None


def _scan(folder: Path) -> tuple[list[os.DirEntry[str]], list[os.DirEntry[str]], int]:
    """The video files, the subfolders and the count of numbered images."""
    try:
        with os.scandir(folder) as listing:
            entries = sorted(listing, key=lambda entry: entry.name)
    except OSError as error:
        raise CfiError(
            f"Cannot list {folder}: {error.strerror}. Make it readable, or move it away."
        ) from None
    videos, folders, frames = [], [], 0
    for entry in entries:
        if entry.name.startswith(".") or entry.name in _CLUTTER:
            continue
        stem, dot, ending = entry.name.rpartition(".")
        suffix = dot + ending.lower()
        # DirEntry.is_dir raises on a link to itself.
        if Path(entry).is_dir() if entry.is_symlink() else entry.is_dir():
            folders.append(entry)
        elif suffix in VIDEO_SUFFIXES:
            videos.append(entry)
        elif suffix in IMAGE_SUFFIXES and _DIGIT.search(stem):
            frames += 1
    return videos, folders, frames
