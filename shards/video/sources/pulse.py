"""Signs of life from a decoder, by which a long decode is told from one that hangs."""

from collections.abc import Callable

listeners: list[Callable[[], None]] = []


def beat() -> None:
    """Call after each packet or image."""
    for listener in listeners:
        listener()
