"""One video in two places."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Protocol

from cfi.shards.video import near_duplicates
from cfi.train.audit.facts import Facts, unit
from cfi.train.audit.results import Duplicate, Finding, counted, listed

_TOLERATED_LEAK = 0.05


class Clip(Protocol):
    """A clip that a detector was trained on."""

    @property
    def name(self) -> str: ...
    @property
    def fingerprint(self) -> str: ...


def find_twins(videos: Sequence[Facts]) -> tuple[list[Duplicate], list[Duplicate]]:
    """The videos with a twin of the other label, and those with one of their own. A pair once."""
    prints = [video.fingerprint for video in videos]
    across: dict[str, str] = {}
    within: dict[str, str] = {}
    for i, j in near_duplicates(prints, prints):
        later, earlier = videos[i].entry, videos[j].entry
        # The videos of a group are meant to look alike, so there only an exact match counts.
        if i > j and (unit(later) != unit(earlier) or prints[i] == prints[j]):
            (within if later.label == earlier.label else across).setdefault(
                later.name, earlier.name
            )
    return _duplicates(across), _duplicates(within)


def find_leaks(videos: Mapping[str, Sequence[str]], training: Sequence[Clip]) -> list[Duplicate]:
    """The videos, given by the fingerprints of their windows, that a training clip looks like."""
    names = [name for name, prints in videos.items() for _ in prints]
    prints = [each for prints in videos.values() for each in prints]
    found: dict[str, str] = {}
    for i, j in near_duplicates(prints, [clip.fingerprint for clip in training]):
        found.setdefault(names[i], training[j].name)
    return _duplicates(found)


def _duplicates(pairs: Mapping[str, str]) -> list[Duplicate]:
    return [Duplicate(*pair) for pair in pairs.items()]


def twin_findings(
    across: Sequence[Duplicate], within: Sequence[Duplicate], *, compared: int
) -> Iterator[Finding]:
    if across:
        first = across[0]
        text = (
            f"{len(across):,} of {compared:,} videos look like one of the other label, such as "
            f"{first.name} and {first.other}. Check their labels, or give such pairs one group."
        )
        yield Finding("caution", "Duplicates across labels", text)
    if len(within) > _TOLERATED_LEAK * compared:
        text = (
            f"{len(within):,} of {compared:,} videos look like another of the same label, so the "
            "intervals are too narrow. Remove them, or give them one group."
        )
        yield Finding("caution", "Duplicates", text)
    elif not across:
        text = f"None across labels, and {len(within) or 'none'} within, in {compared:,} videos."
        yield Finding("good", "Duplicates", text)


def leak_finding(leaks: Sequence[Duplicate], *, compared: int) -> Finding:
    if not leaks:
        return Finding("good", "Leaks", f"None of {counted(compared, 'video')} was in training.")
    text = (
        f"{len(leaks):,} of {compared:,} videos look like clips that it was trained or calibrated "
        f"on, which flatters every figure: {listed([leak.name for leak in leaks], most=2)}."
    )
    return Finding("bad" if len(leaks) > _TOLERATED_LEAK * compared else "caution", "Leaks", text)
