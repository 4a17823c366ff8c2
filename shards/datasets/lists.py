"""A user's CSV list of videos."""

import os
import re
import unicodedata
from collections.abc import Callable
from functools import cache
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.shards.datasets.names import shareable_parts
from cfi.shards.datasets.records import DEFAULT_SOURCES, SPLIT_WORDS, Draft, Listing
from cfi.shards.datasets.walk import absolute
from cfi.shards.tables import parse_label, parse_name, read_table

_URL = re.compile(r"[a-z][a-z\d+.-]+://", re.IGNORECASE)


def read_list(path: Path) -> Listing:
    rows = read_table(
        path, required=("path", "label", "source"), optional=("caption", "group", "split")
    )
    locate = locator(path.parent)
    spellings: dict[str, str] = {}  # Sora and sora are one generator
    drafts = []
    for row in rows:
        draft = row.parse("path", locate)
        draft.label = row.parse("label", parse_label)
        source = parse_name(row["source"]) or DEFAULT_SOURCES[draft.label]
        draft.source = spellings.setdefault(source.casefold(), source)
        draft.group, draft.caption = parse_name(row["group"]) or None, parse_name(row["caption"])
        draft.split = row.parse("split", _parse_split)
        drafts.append(draft)
    return Listing(drafts, "CSV list")


def locator(base: Path) -> Callable[[str], Draft]:
    """A function from a path, as a list in the folder `base` spells it, to its draft."""
    tops = (absolute(base), base.resolve())

    @cache
    def folder_of(text: str) -> tuple[Path, str, str]:
        """The folder, the start of its videos' names, and the start of their targets."""
        folder = base / text
        here = absolute(folder)
        inside = [here.relative_to(top).parts for top in tops if here.is_relative_to(top)]
        on_other_drive = text[1:3] == ":/"
        if inside and not on_other_drive:
            parts = list(inside[0])
        else:
            parts = shareable_parts(text if on_other_drive else here.as_posix())[-1:]
        return folder, "".join(f"{part}/" for part in parts), os.path.realpath(folder) + os.sep

    def locate(text: str) -> Draft:
        if _URL.match(text):  # not quoted in the message: it may hold a token
            raise CfiError("the path is a URL. Download the video and list its file.")
        head, slash, name = _as_on_disk(base, text).rstrip("/").rpartition("/")
        if name in ("", ".", ".."):
            raise CfiError("the path names no video. Fill it in, or remove the row.")
        folder, name_start, target_start = folder_of(head + slash)
        target = target_start + name
        if linked := os.path.islink(target):  # noqa: PTH114 (Path raises on a name too long)
            target = os.path.realpath(target)
        return Draft(folder / name, name_start + name, target, linked)

    return locate


def _as_on_disk(base: Path, text: str) -> str:
    """A list from Windows has backslashes, and one from macOS may have its accents apart."""
    if text.isascii() and "\\" not in text:
        return text
    try:
        os.fsencode(text)
    except UnicodeEncodeError:
        raise CfiError("this locale cannot spell the path. Set PYTHONUTF8=1.") from None
    slashed = text.replace("\\", "/")
    forms = (
        text if os.sep == "/" else slashed,
        slashed,
        unicodedata.normalize("NFC", slashed),
        unicodedata.normalize("NFD", slashed),
    )
    return next((form for form in forms if os.path.lexists(base / form)), slashed)


def _parse_split(text: str) -> str | None:
    if text and text.lower() not in SPLIT_WORDS:
        raise CfiError(f"{text[:40]!r} is not a split. Write train, val or test.")
    return SPLIT_WORDS.get(text.lower())
