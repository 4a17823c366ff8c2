"""From planned batches to what the detector reads in them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from operator import itemgetter

import torch
from torch import Tensor

from cfi.base.parallel import prefetch
from cfi.base.seeds import seed_for
from cfi.base.team import ALONE, Team
from cfi.intervention import Intervention
from cfi.models.detector import Detector, Encoded, Held, Reading, Stem, join
from cfi.train.data.batches import Row
from cfi.train.features import FeatureCache

_SCORED_AT_ONCE = 16  # by each process

Batch = tuple[int, list[Row]]


@dataclass(frozen=True)
class Feed:
    """The cache spares a clip further passes through a frozen backbone, or a `tuned` one's stem.

    Each process of a team takes its share of a batch through the backbone and the readout. All
    then have the whole batch's reading, so heads and losses see what they would in one process.
    """

    detector: Detector
    device: torch.device
    intervention: Intervention | None
    cache: FeatureCache
    workers: int
    team: Team = ALONE
    tuned: bool = False

    def __call__(
        self, batches: Iterable[Batch], seed: int
    ) -> Iterator[tuple[int, list[Row], Reading]]:
        for (step, rows), places, loaded in prefetch(self._load, batches, workers=self.workers):
            torch.manual_seed(seed_for(seed, step, self.team.rank))
            encoded = self._encode([rows[i] for i in places or [0]], loaded, seed_for(seed, step))
            feature, statistics = self.detector.classifier.read(encoded)
            feature = self.team.assemble(feature, places, len(rows))
            if statistics is not None:
                statistics = self.team.assemble(statistics, places, len(rows))
            torch.manual_seed(seed_for(seed, step))  # for the head's dropout
            yield step, rows, Reading(feature, statistics)

    def score(self, rows: Iterable[Row]) -> Iterator[tuple[list[Row], Reading]]:
        """Any number of rows, in batches. Call it without gradients."""
        remaining, size = iter(rows), _SCORED_AT_ONCE * self.team.size
        self.detector.eval()
        batches = iter(lambda: list(islice(remaining, size)), [])
        return ((batch, reading) for _, batch, reading in self(enumerate(batches), seed=0))

    def _load(self, batch: Batch) -> tuple[Batch, list[int], list[Tensor | Encoded]]:
        rows, team = batch[1], self.team
        places = [i for i, row in enumerate(rows) if self._owner(i, row) % team.size == team.rank]
        return batch, places, [self._load_row(rows[i]) for i in places or [0]]

    def _owner(self, place: int, row: Row) -> int:
        """A clip that can be cached whole always goes to the same process."""
        return seed_for(row.clip.key) if _repeats(row) and not self.tuned else place

    def _load_row(self, row: Row) -> Tensor | Encoded:
        if row.augmentation:
            return row.augmentation(row.clip.load(row.augmentation.side))
        kept = None if self.tuned else self.cache.get(row.clip.key, self.detector)
        return kept or row.clip.load(None)

    def _encode(self, rows: list[Row], loaded: list[Tensor | Encoded], seed: int) -> Encoded:
        pixels = {i: x for i, x in enumerate(loaded) if isinstance(x, Tensor)}
        encoded = {i: x for i, x in enumerate(loaded) if isinstance(x, Encoded)}
        if pixels:
            fresh = [rows[i] for i in pixels]
            clips = torch.stack(list(pixels.values())).to(self.device)
            self._intervene(clips, fresh, seed)
            if self.tuned:
                return self.detector.encode(clips, self._stem(clips, fresh))
            encoded |= zip(pixels, self._keep(clips, fresh), strict=True)
        return join([encoded[i] for i in range(len(rows))])

    def _intervene(self, clips: Tensor, rows: list[Row], seed: int) -> None:
        """Online counterfactuals come after augmentation, so that nothing degrades their trace."""
        if self.intervention and (at := [i for i, row in enumerate(rows) if row.clip.unmade]):
            clips[at] = self.intervention(clips[at], [rows[i].clip.caption for i in at], seed=seed)

    def _keep(self, clips: Tensor, rows: list[Row]) -> list[Encoded]:
        self.detector.backbone.eval()
        with torch.no_grad():
            singles = _singles(self.detector.encode(clips))
        for row, encoded in zip(rows, singles, strict=True):
            if _repeats(row):
                self.cache.put(row.clip.key, self.detector, encoded)
        return singles

    def _stem(self, clips: Tensor, rows: list[Row]) -> Stem | None:
        detector, cache = self.detector, self.cache
        keys = {i: row.clip.key for i, row in enumerate(rows) if _repeats(row)}
        if not keys or not detector.stem_depth:
            return None
        stems = {i: kept for i, key in keys.items() if (kept := cache.get_stem(key, detector))}
        if new := [i for i in range(len(rows)) if i not in stems]:
            stems |= zip(new, _singles(detector.begin(clips[new])), strict=True)
            for i in keys.keys() & new:
                cache.put_stem(keys[i], detector, stems[i])
        return join([stems[i] for i in range(len(rows))])


def _singles(batch: Held) -> list[Held]:
    return [batch.each(itemgetter(slice(i, i + 1))) for i in range(len(batch[0]))]


def _repeats(row: Row) -> bool:
    return bool(row.clip.key) and not row.augmentation
