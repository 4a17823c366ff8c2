"""The errors that a user can act on."""

from collections.abc import Iterable
from difflib import get_close_matches


class CfiError(Exception):
    """A problem that only the user can fix. The message is one line: cause, then next step."""


class VideoError(CfiError):
    """One video cannot be used. The message is the reason alone, without the path."""


def unknown(kind: str, name: str, known: Iterable[str], *, advice: str = "") -> CfiError:
    """The error for a name that is not among `known`."""
    names = list(known)
    close = get_close_matches(name, names, n=1)
    hint = f"Did you mean {close[0]!r}?" if close else f"Choose from: {', '.join(names)}."
    return CfiError(f"Unknown {kind} {name!r}. {hint} {advice}".strip())
