"""What training asks of its data, whether that is in shards or in video files."""

import random
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Protocol

from torch import Tensor

from cfi.intervention import Intervention
from cfi.shards.store import Role
from cfi.shards.video import Sampling


@dataclass(frozen=True, slots=True, kw_only=True)
class Item:
    """One window of one video."""

    key: str
    video: str
    window: int
    name: str
    label: int
    source: str
    group: str
    fingerprint: str
    has_counterfactual: bool


@dataclass(frozen=True)
class Clip:
    """Pixels that are decoded only when they are needed.

    `load(None)` gives the clip as scoring would see it. Augmentation passes the short side that it
    wants, and a source that can may then give another moment of the video, uncropped.
    """

    role: Role
    load: Callable[[int | None], Tensor]
    key: str | None  # names the pixels of `load(None)`; None if they change between epochs
    unmade: bool = False  # a counterfactual whose `load` still gives the real clip
    caption: str = ""


@dataclass(frozen=True)
class Example:
    item: Item
    original: Clip
    pair: tuple[Clip, Clip] | None  # a counterfactual, after the real clip that it was made from
    native: Clip | None = None  # its centre at the video's own scale
    fuse: Callable[[float], Clip] | None = None  # a counterfactual with this ρ and no blend

    @property
    def twin(self) -> Clip | None:
        """The real clip of a pair that went through codecs, and so is not the original."""
        return self.pair[0] if self.pair and self.pair[0].key != self.original.key else None


class Source(Protocol):
    sampling: Sampling
    items: list[Item]
    vaes: list[str]
    intervention: Intervention | None  # makes the counterfactuals that are `unmade`

    def stream(self, keys: Collection[str], seed: int | None) -> Iterator[Example]:
        """Each of `keys` once: shuffled by `seed`, or for None in a fixed order and form."""
        ...


def in_order(keys: Collection[str], seed: int | None) -> list[str]:
    order = sorted(keys)
    if seed is not None:
        random.Random(seed).shuffle(order)
    return order
