"""Labels, sources and splits, read from the names of a user's own folders."""

import os
from collections.abc import Sequence
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.progress import note
from cfi.shards.datasets.records import DEFAULT_SOURCES, SPLIT_WORDS, Draft, Listing
from cfi.shards.datasets.walk import Folder, absolute
from cfi.shards.tables import label_word

FILES = "files"


def read_file(path: Path) -> Listing:
    """A video given by itself. Its folders still count, or `fake/sora/*` would pass as real."""
    here = absolute(path)
    label, source = _place(_labelled_way(here.parent, path.resolve().parent)) or (0, FILES)
    draft = Draft(path, here.name, os.path.realpath(path), label=label, source=source)
    return Listing([draft], FILES, labelled=False)


def read_plain(root: Path, folders: Sequence[Folder]) -> Listing:
    drafts = [draft for folder in folders for draft in folder.drafts]
    source = root.resolve().name or DEFAULT_SOURCES[0]
    for draft in drafts:
        draft.source = source
    return Listing(drafts, "plain folder", labelled=False)


def read_tree(root: Path, folders: Sequence[Folder]) -> Listing:
    """A folder with `real/` or `fake/` in it or above it, or else a plain one."""
    _mark_splits(folders)
    above: tuple[str, ...] = ()
    if not any(_labels(folder.parts) for folder in folders):
        above = _labelled_way(absolute(root), root.resolve())
        if not above:
            return read_plain(root, folders)
        if len(above) > 1:
            kind = DEFAULT_SOURCES[_labels(above)[0]]
            note(f"The videos in {root} count as {kind}, because it lies in {above[0]}/.")
    for folder in folders:
        example = folder.drafts[0].path
        if len(set(_labels(folder.parts))) > 1:
            raise CfiError(
                f"{example} lies in folders named both real and generated. "
                "Rename one of them, or give the inner folder as the input."
            )
        if (place := _place((*above, *folder.parts))) is None:
            raise CfiError(
                f"{example} lies outside real/ and fake/, so it has no label. "
                "Move it into one of them, or give those folders as the inputs."
            )
        for draft in folder.drafts:
            draft.label, draft.source = place
    return Listing([draft for folder in folders for draft in folder.drafts], "real/fake folders")


def split_of(parts: Sequence[str]) -> str | None:
    """The split that the first folder named after one gives."""
    return next(filter(None, (SPLIT_WORDS.get(part.lower()) for part in parts)), None)


def _labels(parts: Sequence[str]) -> list[int]:
    return [label for part in parts if (label := label_word(part)) is not None]


def _labelled_way(given: Path, resolved: Path) -> tuple[str, ...]:
    """The names from the nearest label folder down to a folder, or () without one."""
    for parts in (given.parts, resolved.parts):
        for start in reversed(range(len(parts))):
            if label_word(parts[start]) is not None:
                return parts[start:]
    return ()


def _place(parts: Sequence[str]) -> tuple[int, str] | None:
    """The label and source of `fake/<source>/` or, failing that, of `<source>/1_fake/`."""
    for at, part in enumerate(parts):
        if (label := label_word(part)) is not None:
            candidates = (*parts[at:], *(reversed(parts[:at]) if label else ()))
            names = (name for name in candidates if not _labels([name]) and not split_of([name]))
            return label, next(names, DEFAULT_SOURCES[label])
    return None


def _mark_splits(folders: Sequence[Folder]) -> None:
    """A lone `test/` among other folders is just a folder, unless it has labels of its own."""
    splits = [split_of(folder.parts) for folder in folders]
    above_labels = any(
        split_of(folder.parts[:1]) and _labels(folder.parts[1:]) for folder in folders
    )
    if all(splits) or above_labels or len(set(splits) - {None}) > 1:
        for folder, split in zip(folders, splits, strict=True):
            for draft in folder.drafts:
                draft.split = split
