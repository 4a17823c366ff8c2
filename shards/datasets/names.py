"""One entry for each video, under a name that is unique and safe to share."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.shards.datasets.records import Draft, Entry
from cfi.shards.datasets.walk import absolute

_ANY_HOME = re.compile(r"^(?:.*/(?:home|users)/[^/]+|/root|[a-z]:)/", re.IGNORECASE)
_LOGIN_OR_QUERY = re.compile(r"(?<=://)[^/]*@|(?<=\w)\?[\w.%-]+=.*")


def without_secrets(name: str) -> str:
    """A URL, or a file that wget named after one, less the parts that may hold a token."""
    return _LOGIN_OR_QUERY.sub("", name)


def shareable_parts(folder: str) -> list[str]:
    """The parts of an absolute path with forward slashes, less anyone's home folder."""
    path = f"{folder}/".removeprefix(f"{Path.home().as_posix()}/")
    return [part for part in _ANY_HOME.sub("", path).split("/") if part]


def distinct(drafts: Iterable[Draft]) -> list[Draft]:
    """Each video once, however many links or inputs lead to it. Its own path beats a link."""
    kept: dict[str, Draft] = {}
    for draft in sorted(drafts, key=lambda draft: (draft.linked, draft.name)):
        first = kept.setdefault(draft.target, draft)
        if first.label != draft.label:
            also = "" if first.path == draft.path else f" (also as {draft.path})"
            raise CfiError(
                f"{first.path} is given both as real and as generated{also}. Remove the wrong one."
            )
    return list(kept.values())


def name_entries(drafts: Iterable[Draft], *, beside: Iterable[Entry] = ()) -> tuple[Entry, ...]:
    """The drafts as entries, sorted by name among those of `beside`, which keep their names.

    Only names that clash grow, so a further input leaves the others' stored results valid.
    """
    entries = {entry.name: entry for entry in beside}
    by_name = defaultdict(list)
    for draft in drafts:
        by_name[_portable(draft.name)].append(draft)
    clashes = []
    for name, alike in by_name.items():
        if len(alike) == 1 and name not in entries:
            entries[name] = _entry(alike[0], name)
        else:
            clashes.append((name, sorted(alike, key=lambda draft: draft.target)))
    for name, alike in sorted(clashes, key=lambda clash: clash[0]):
        for draft, longer in zip(alike, _lengthen(name, alike), strict=True):
            unique, count = longer, 1
            while unique in entries:
                count += 1
                unique = f"{longer} ({count})"
            entries[unique] = _entry(draft, unique)
    return tuple(entries[name] for name in sorted(entries))


def _lengthen(name: str, alike: list[Draft]) -> list[str]:
    """The shortest endings of the paths, longer than `name`, that tell them apart."""
    paths = [absolute(draft.path) for draft in alike]
    ways = [[*shareable_parts(path.parent.as_posix()), path.name] for path in paths]
    depth = name.count("/") + 2
    while True:
        names = [_portable("/".join(parts[-depth:])) for parts in ways]
        if len(set(names)) == len(names) or depth >= max(map(len, ways)):
            return names
        depth += 1


def _entry(draft: Draft, name: str) -> Entry:
    group = draft.group and _portable(draft.group)
    return Entry(draft.path, name, draft.label, _portable(draft.source), group, draft.caption)


def _portable(text: str) -> str:
    """The same on macOS and Linux, and fit for JSON even where the file's name is not UTF-8."""
    text = without_secrets(text)
    if text.isascii():
        return text
    valid = text.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return unicodedata.normalize("NFC", valid)
