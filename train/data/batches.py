"""Batches that are balanced by class, with each counterfactual beside its real clip."""

import math
import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, islice

from cfi.base.errors import CfiError
from cfi.base.seeds import seed_for
from cfi.settings import AugmentSettings, TrainSettings
from cfi.shards.video.degrading import degrade
from cfi.train.data.augment import Augmentation
from cfi.train.data.source import Clip, Example, Item, Source


@dataclass(frozen=True)
class Row:
    item: str  # its key
    clip: Clip
    augmentation: Augmentation | None = None


def degraded(example: Example, rng: random.Random | None) -> Clip:
    """Without `rng` a clip has one degraded form, so that its features can be kept."""
    clip, item = example.original, example.item
    seed = rng.getrandbits(48) if rng else seed_for(item.video, item.window)
    return Clip(clip.role, lambda side: degrade(clip.load(side), seed), f"{clip.key}/{seed}")


class Batches:
    """An epoch is one pass over the real clips. The other class is drawn to match them."""

    def __init__(
        self,
        source: Source,
        items: Sequence[Item],
        settings: TrainSettings,
        *,
        counterfactuals: bool,
        augment: AugmentSettings | None,
    ) -> None:
        self._source, self._augment, self._degrade = source, augment, settings.degrade
        self._mining = settings.mining
        self._reals = {item.key for item in items if not item.label}
        self._generated = {item.key for item in items if item.label}
        self._pairable = {i.key for i in items if i.has_counterfactual and counterfactuals}
        if not self._generated and not self._pairable:
            raise CfiError(
                "Only real clips are left to train on. Add generated videos, or train with "
                "counterfactuals."
            )
        self.reals = min(settings.reals, len(self._reals))
        self.steps = math.ceil(len(self._reals) / self.reals)
        if self._generated and self._pairable:
            self.pairs = math.ceil(self.reals * settings.paired)
            fakes = round(self.reals * (settings.paired + settings.generated))
            self.generated = max(1, fakes - self.pairs)
        else:
            self.pairs, self.generated = (self.reals, 0) if self._pairable else (0, self.reals)
        # Pairs are never degraded, since that erases their trace. Where all real clips are in
        # pairs, a few more join the batch to be degraded.
        self.worn = math.ceil(self.reals * self._degrade / 2) if self.pairs == self.reals else 0

    def epoch(self, seed: int, hard: Collection[str] = ()) -> Iterator[list[Row]]:
        """The seed alone fixes every batch, and nothing is decoded yet.

        The real clips in `hard` come about once more.
        """
        reals = pairable = self._endless(self._reals, seed, "real")
        if self._pairable != self._reals:
            pairable = self._endless(self._pairable, seed, "pair")
        generated = self._endless(self._generated, seed, "generated")
        worn, mined = self._endless(self._reals, seed, "worn"), self._endless(hard, seed, "hard")
        for step in range(self.steps):
            rng = random.Random(seed_for(seed, step, "degrade"))
            anew = rng if self._augment else None
            sets: list[tuple[Example, Sequence[Clip]]] = [
                (example, example.pair or ()) for example in islice(pairable, self.pairs)
            ]
            for example in (
                *islice(reals, self.reals - self.pairs),
                *islice(generated, self.generated),
                *islice(mined, math.ceil(self.reals * self._mining) if hard else 0),
            ):
                chosen = rng.random() < self._degrade / (2 if example.item.label else 1)
                sets.append((example, [degraded(example, anew) if chosen else example.original]))
            sets += [(example, [degraded(example, anew)]) for example in islice(worn, self.worn)]
            rows = []
            for place, (example, clips) in enumerate(sets):
                shared = self._draw(seed_for(seed, step, place))
                rows += [Row(example.item.key, clip, shared) for clip in clips]
            yield rows

    def _draw(self, seed: int) -> Augmentation | None:
        if self._augment is None:
            return None
        return Augmentation.draw(self._augment, size=self._source.sampling.size, seed=seed)

    def _endless(self, keys: Collection[str], seed: int, name: str) -> Iterator[Example]:
        for lap in count():
            yield from self._source.stream(keys, seed_for(seed, name, lap))
