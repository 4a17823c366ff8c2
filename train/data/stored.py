"""Training data from shard sets."""

import random
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace
from sys import intern
from typing import NamedTuple

import numpy as np
from torch import Tensor

from cfi.base.errors import CfiError, unknown
from cfi.base.parallel import IO_THREADS, prefetch
from cfi.base.pixels import to_uint8
from cfi.base.progress import progress
from cfi.base.seeds import seed_for
from cfi.base.team import Team
from cfi.intervention import Intervention, fuse
from cfi.intervention.module import draw_strengths
from cfi.models.backbones import backbone_input
from cfi.settings import Settings
from cfi.shards.store import NATIVE, ORIGINAL, Role, Shard, ShardSet, Span
from cfi.shards.video import Sampling
from cfi.train.data.source import Clip, Example, Item, in_order


class _View(NamedTuple):
    name: str
    role: Role
    vae: str | None
    made_from: str | None
    span: Span


class _Stored(NamedTuple):
    item: Item
    shard: int
    views: tuple[_View, ...]


class StoredClips:
    """Every shard is checked against its hash before anything trains on it.

    That pass notes where each view lies. From then on only the views that are needed are read, so
    the shuffle is over the whole set, and a process reads nothing but its share of a batch.
    """

    intervention: Intervention | None = None

    def __init__(self, sets: Sequence[ShardSet], settings: Settings, team: Team) -> None:
        self._settings = settings
        _check_usable(sets, settings)
        self.sampling = _common_sampling(sets, settings)
        self._shards = list({s.sha256: (t, s) for t in sets for s in t.manifest.shards}.values())
        samples = _index(self._shards, team)
        left_out = {name for each in sets for name in each.manifest.selection.exclude}
        sources = settings.data.chosen_sources({s.item.source for s in samples} | left_out)
        stored = {view.vae for sample in samples for view in sample.views if view.vae}
        for name in settings.data.vaes:
            if name not in stored:
                raise unknown("stored VAE", name, sorted(stored))
        self.vaes = sorted(settings.data.vaes or stored)

        if settings.train.counterfactuals and not stored:
            raise CfiError(
                "The shards hold no counterfactuals. Generate them with shards.counterfactuals=1, "
                "or add train.counterfactuals=false."
            )
        self._samples = {s.item.key: s for s in samples if s.item.source in sources}
        self.items = [
            replace(sample.item, has_counterfactual=bool(self._views(sample, "counterfactual")))
            for sample in self._samples.values()
        ]

    def stream(self, keys: Collection[str], seed: int | None) -> Iterator[Example]:
        return (self._example(self._samples[key], seed) for key in in_order(keys, seed))

    def _views(self, sample: _Stored, role: Role) -> list[_View]:
        return [view for view in sample.views if view.role == role and view.vae in self.vaes]

    def _example(self, sample: _Stored, seed: int | None) -> Example:
        item, views = sample.item, {view.name: view for view in sample.views}
        shard_set, shard = self._shards[sample.shard]

        def stored(view: _View) -> Clip:
            return Clip(
                view.role,
                lambda _: self._subsample(shard_set.pixels(shard, view.span)),
                f"{item.key}/{view.name}",
            )

        original, native = (
            stored(views[ORIGINAL]),
            stored(views[NATIVE]) if NATIVE in views else None,
        )
        if not (made := self._views(sample, "counterfactual")):
            return Example(item, original, None, native)
        rng = random.Random(seed_for(seed, item.key))
        chosen = rng.choice(made)
        pair = stored(views.get(chosen.made_from or ORIGINAL, views[ORIGINAL])), stored(chosen)
        redraw = seed is not None and self._settings.train.redraw
        if not (bare := self._views(sample, "reconstruction")):
            if redraw:
                raise CfiError(
                    "train.redraw needs the bare reconstructions. Generate the shards with "
                    "shards.reconstructions=true."
                )
            return Example(item, original, pair, native)
        view = rng.choice(bare)

        def fused(high_fraction: float, blend: float = 0.0) -> Clip:
            def load(_: int | None) -> Tensor:
                real, other = (shard_set.pixels(shard, v.span) for v in (views[ORIGINAL], view))
                clip = fuse(real, other, high_fraction=high_fraction, blend=blend)
                return self._subsample(to_uint8(clip))

            return Clip("counterfactual", load, f"{item.key}/{view.name}/{high_fraction}/{blend}")

        if redraw:
            pair = original, replace(fused(*draw_strengths(self._settings.fusion, rng)), key=None)
        return Example(item, original, pair, native, fused)

    def _subsample(self, clip: Tensor) -> Tensor:
        """The stored frames nearest to those that scoring will take."""
        stored, wanted = len(clip), self.sampling.frames
        if stored == wanted:
            return clip
        whole = self.sampling.seconds is None
        at = np.linspace(0, stored - whole, wanted, endpoint=whole)
        return clip[at.round().astype(int).tolist()]


def _index(shards: Sequence[tuple[ShardSet, Shard]], team: Team) -> list[_Stored]:
    def read(number: int) -> list[_Stored]:
        shard_set, shard = shards[number]
        samples = []
        for record, spans in shard_set.index(shard):
            item = Item(
                # Two sets may hold one window with different counterfactuals.
                key=f"{record.key}/{shard.sha256[:12]}",
                video=record.video,
                window=record.window,
                name=record.file,
                label=record.label,
                source=intern(record.source),
                group=record.group,
                fingerprint=record.fingerprint,
                has_counterfactual=False,  # until the VAEs are chosen
            )
            views = [
                _View(k, v.role, v.vae, v.made_from, spans[k]) for k, v in record.views.items()
            ]
            samples.append(_Stored(item, number, tuple(views)))
        return samples

    def read_share() -> list[_Stored]:
        own, samples = team.share(range(len(shards))), []
        with progress("Checking shards", len(own)) as advance:
            for found in prefetch(read, own, workers=IO_THREADS):
                samples += found
                advance()
        return samples

    return sorted((s for share in team.gather(read_share) for s in share), key=lambda s: s.shard)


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
