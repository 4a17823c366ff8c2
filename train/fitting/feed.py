"""From planned batches to what the detector takes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from operator import itemgetter

import torch
from torch import Tensor

from cfi.base.parallel import prefetch
from cfi.base.seeds import seed_for
from cfi.intervention import Intervention
from cfi.models.detector import Detector, Encoded, join
from cfi.shards.store import Role
from cfi.train.data.batches import Row
from cfi.train.features import FeatureCache


@dataclass(frozen=True)
class Feed:
    """With a cache the backbone counts as frozen, and batches come encoded instead of as pixels."""

    detector: Detector
    device: torch.device
    intervention: Intervention | None
    cache: FeatureCache | None
    workers: int

    def __call__(
        self, batches: Iterable[tuple[int, list[Row]]], seed: int
    ) -> Iterator[tuple[int, Tensor | Encoded, list[Role]]]:
        for step, rows, loaded in prefetch(self._load, batches, workers=self.workers):
            roles = [row.clip.role for row in rows]
            pixels = {i: x for i, x in enumerate(loaded) if isinstance(x, Tensor)}
            encoded = {i: x for i, x in enumerate(loaded) if isinstance(x, Encoded)}
            if pixels:
                fresh = [rows[i] for i in pixels]
                clips = torch.stack(list(pixels.values())).to(self.device)
                self._intervene(clips, fresh, seed_for(seed, step))
                if self.cache is None:
                    yield step, clips, roles
                    continue
                encoded |= zip(pixels, self._encode(clips, fresh, self.cache), strict=True)
            yield step, join([encoded[i] for i in range(len(rows))]), roles

    def _load(self, batch: tuple[int, list[Row]]) -> tuple[int, list[Row], list[Tensor | Encoded]]:
        return *batch, [self._load_row(row) for row in batch[1]]

    def _load_row(self, row: Row) -> Tensor | Encoded:
        if row.augmentation:
            return row.augmentation(row.clip.load(row.augmentation.side))
        kept = self.cache.get(row.clip.key, self.detector) if self.cache else None
        return kept or row.clip.load(None)

    def _intervene(self, clips: Tensor, rows: list[Row], seed: int) -> None:
        """Online counterfactuals come after augmentation, so that nothing degrades their trace."""
        if self.intervention and (at := [i for i, row in enumerate(rows) if row.clip.unmade]):
            clips[at] = self.intervention(clips[at], [rows[i].clip.caption for i in at], seed=seed)

    def _encode(self, clips: Tensor, rows: list[Row], cache: FeatureCache) -> list[Encoded]:
        self.detector.backbone.eval()
        with torch.no_grad():
            batch = self.detector.encode(clips)
        singles = [batch.each(itemgetter(slice(i, i + 1))) for i in range(len(rows))]
        for row, encoded in zip(rows, singles, strict=True):
            if row.clip.key and not row.augmentation:
                cache.put(row.clip.key, encoded)
        return singles
