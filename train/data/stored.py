"""Training data from shard sets."""

import random
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np
from torch import Tensor
from webdataset import shuffle

from cfi.base.errors import CfiError, unknown
from cfi.base.pixels import to_uint8
from cfi.base.progress import progress
from cfi.base.seeds import seed_for
from cfi.intervention import Intervention, fuse
from cfi.intervention.module import draw_strengths
from cfi.models.backbones import backbone_input
from cfi.settings import Settings
from cfi.shards.store import ORIGINAL, Record, Sample, Shard, ShardSet
from cfi.shards.video import Sampling
from cfi.train.data.source import Clip, Example, Item

_SHUFFLE_SAMPLES = 256
_HELD_SAMPLES = 64


class StoredClips:
    """Every shard is checked against its hash before anything trains on it."""

    intervention: Intervention | None = None

    def __init__(self, sets: Sequence[ShardSet], settings: Settings) -> None:
        self._settings = settings
        _check_usable(sets, settings)
        self.sampling = _common_sampling(sets, settings)
        records = _read_records(sets)
        present = {r.source for _, _, rs in records for r in rs}
        left_out = {name for each in sets for name in each.manifest.selection.exclude}
        sources = settings.data.chosen_sources(present | left_out)
        stored = {v.vae for _, _, rs in records for r in rs for v in r.views.values() if v.vae}
        for name in settings.data.vaes:
            if name not in stored:
                raise unknown("stored VAE", name, sorted(stored))
        self.vaes = sorted(settings.data.vaes or stored)

        if settings.train.counterfactuals and not stored:
            raise CfiError(
                "The shards hold no counterfactuals. Generate them with shards.counterfactuals=1, "
                "or add train.counterfactuals=false."
            )

        self.items: list[Item] = []
        self._held: dict[frozenset[str], dict[str, list[Sample]]] = {}
        self._shards: list[tuple[ShardSet, Shard, set[str]]] = []
        for shard_set, shard, held in records:
            items = [self._item(shard, record) for record in held if record.source in sources]
            self.items += items
            self._shards.append((shard_set, shard, {item.key for item in items}))

    def stream(self, keys: Collection[str], seed: int | None) -> Iterator[Example]:
        shards = [place for place in self._shards if not place[2].isdisjoint(keys)]
        if seed is not None:  # WebDataset's own shard shuffle repeats one order every epoch
            random.Random(seed).shuffle(shards)
        examples = (
            self._example(self._item(shard, sample.record), sample, seed)
            for shard_set, shard, _ in shards
            for sample in self._read(shard_set, shard, keys)
        )
        if seed is None:
            return examples
        return shuffle(_SHUFFLE_SAMPLES, initial=_SHUFFLE_SAMPLES, seed=seed)(examples)

    def _read(self, shards: ShardSet, shard: Shard, keys: Collection[str]) -> Iterable[Sample]:
        samples = (sample for sample in shards.read(shard) if _key(shard, sample.record) in keys)
        if len(keys) > _HELD_SAMPLES:
            return samples
        # A rare class is gone through many times an epoch. Each time would read whole shards.
        held = self._held.setdefault(frozenset(keys), {})
        if shard.sha256 not in held:
            held[shard.sha256] = list(samples)
        return held[shard.sha256]

    def _item(self, shard: Shard, record: Record) -> Item:
        return Item(
            key=_key(shard, record),
            video=record.video,
            window=record.window,
            name=record.file,
            label=record.label,
            source=record.source,
            group=record.group,
            fingerprint=record.fingerprint,
            has_counterfactual=bool(self._views(record, "counterfactual")),
        )

    def _views(self, record: Record, role: str) -> list[str]:
        return [name for name, v in record.views.items() if v.role == role and v.vae in self.vaes]

    def _example(self, item: Item, sample: Sample, seed: int | None) -> Example:
        def stored(view: str) -> Clip:
            return Clip(
                sample.record.views[view].role,
                lambda _: self._subsample(sample.pixels(view)),
                f"{item.key}/{view}",
            )

        if not item.has_counterfactual:
            return Example(item, stored(ORIGINAL), None)
        rng = random.Random(seed_for(seed, item.key))
        if seed is None or not self._settings.train.redraw:
            view = rng.choice(self._views(sample.record, "counterfactual"))
            return Example(item, stored(ORIGINAL), stored(view))

        if not (bare := self._views(sample.record, "reconstruction")):
            raise CfiError(
                "train.redraw needs the bare reconstructions. Generate the shards with "
                "shards.reconstructions=true."
            )
        view = rng.choice(bare)
        high_fraction, blend = draw_strengths(self._settings.fusion, rng)

        def redrawn(_: int | None) -> Tensor:
            real, reconstruction = sample.pixels(), sample.pixels(view)
            fused = fuse(real, reconstruction, high_fraction=high_fraction, blend=blend)
            return self._subsample(to_uint8(fused))

        return Example(item, stored(ORIGINAL), Clip("counterfactual", redrawn, None))

    def _subsample(self, clip: Tensor) -> Tensor:
        """The stored frames nearest to those that scoring will take."""
        stored, wanted = len(clip), self.sampling.frames
        if stored == wanted:
            return clip
        whole = self.sampling.seconds is None
        at = np.linspace(0, stored - whole, wanted, endpoint=whole)
        return clip[at.round().astype(int).tolist()]


def _key(shard: Shard, record: Record) -> str:
    """Two sets may hold one window with different counterfactuals."""
    return f"{shard.sha256[:12]}/{record.key}"


def _check_usable(sets: Sequence[ShardSet], settings: Settings) -> None:
    for shard_set in sets:
        if not shard_set.manifest.complete:
            raise CfiError(
                f"{shard_set.folder} is unfinished. Run the same `cfi generate` command again."
            )
        made, data = shard_set.manifest.selection, settings.data
        if data.fraction not in (1, made.fraction) or data.split not in (None, made.split):
            raise CfiError(
                f"data.split and data.fraction choose videos, and {shard_set.folder} was made with "
                "other values. Give them to `cfi generate`."
            )


def _read_records(sets: Sequence[ShardSet]) -> list[tuple[ShardSet, Shard, list[Record]]]:
    every = chain.from_iterable(((s, shard) for shard in s.manifest.shards) for s in sets)
    distinct = {shard.sha256: (shard_set, shard) for shard_set, shard in every}
    records = []
    with progress("Checking shards", len(distinct)) as advance:
        for shard_set, shard in distinct.values():
            shard_set.verify(shard)
            records.append((shard_set, shard, [s.record for s in shard_set.read(shard)]))
            advance()
    return records


def _common_sampling(sets: Sequence[ShardSet], settings: Settings) -> Sampling:
    """How the clips were cut is the shards' to say. The backbone may take fewer of the frames."""
    stored = [shard_set.manifest.sampling for shard_set in sets]
    if len({replace(sampling, frames=1) for sampling in stored}) > 1:
        raise CfiError(
            "The shard sets differ in clip.seconds, clip.size or clip.fit. Generate them alike."
        )
    have, name, clip = min(stored, key=lambda s: s.frames), settings.backbone, settings.clip
    frames, size = backbone_input(name, frames=clip.frames, size=clip.size)
    refusal = CfiError(
        f"{name} needs {frames} frames of size {size}, and the shards hold {have.frames} of size "
        f"{have.size}. Generate new ones with clip.frames={frames} clip.size={size}."
    )
    if (clip.frames or 0) > have.frames or clip.size not in (None, have.size):
        raise refusal
    if frames > have.frames or size != have.size:
        try:  # only a model of single frames has no shape of its own to miss
            backbone_input(name, frames=1, size=have.size)
        except CfiError:
            raise refusal from None
    return replace(have, frames=min(frames, have.frames))
