"""Training data straight from video files, with counterfactuals made anew at every step."""

import random
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache, partial

from torch import Tensor

from cfi.base.errors import CfiError, VideoError
from cfi.base.parallel import prefetch
from cfi.base.progress import progress
from cfi.base.seeds import seed_for
from cfi.base.skips import Skips
from cfi.base.team import Team
from cfi.generation.counterfactuals import stored_name
from cfi.generation.videos import identify, sampling_for
from cfi.intervention import Intervention
from cfi.settings import Settings
from cfi.shards.datasets import Entry
from cfi.shards.video import fingerprint, read_window
from cfi.train.data.source import Clip, Example, Item, in_order

_Video = tuple[Item, Entry, float]  # with its duration


class OnlineClips:
    """Every video is read once at the start, so that a bad one is known before training."""

    def __init__(
        self, entries: Sequence[Entry], settings: Settings, team: Team, *, workers: int
    ) -> None:
        if settings.data.vaes:
            raise CfiError("data.vaes filters shards. To train from videos, set vae.pool instead.")
        self.sampling = sampling_for(settings)
        self._read = lru_cache(32)(read_window)  # a counterfactual starts from the same pixels
        self.intervention: Intervention | None = None
        self.vaes: list[str] = []
        if settings.train.counterfactuals:
            self.intervention = Intervention(settings)
            self.vaes = [stored_name(name) for name in self.intervention.locate()]

        def look_at_share() -> tuple[list[_Video], Skips]:
            own, found, skips = team.share(entries), [], Skips()
            with progress("Checking videos", len(own)) as advance:
                for video in prefetch(partial(self._look_at, skips), own, workers=workers):
                    found += [video] if video else []
                    advance()
            return found, skips

        shares = team.gather(look_at_share)
        Skips.of_team([skips for _, skips in shares]).check(len(entries))
        videos = sorted((v for found, _ in shares for v in found), key=lambda v: v[0].name)
        self._videos = {video[0].key: video for video in videos}
        self.items = [item for item, _, _ in videos]

    def stream(self, keys: Collection[str], seed: int | None) -> Iterator[Example]:
        return (self._example(*self._videos[key], seed) for key in in_order(keys, seed))

    def _look_at(self, skips: Skips, entry: Entry) -> _Video | None:
        with skips.catching(entry.name):
            video, window = identify(entry), read_window(entry.path, self.sampling)
            item = Item(
                key=video.identity,
                video=video.identity,
                window=0,
                name=entry.name,
                label=entry.label,
                source=entry.source,
                group=video.group,
                fingerprint=fingerprint(window.pixels),
                has_counterfactual=not entry.label,
            )
            return item, entry, window.info.duration
        return None

    def _example(self, item: Item, entry: Entry, duration: float, seed: int | None) -> Example:
        slack = max(0.0, duration - (self.sampling.seconds or duration))
        start = random.Random(seed_for(seed, item.key)).uniform(0, slack)

        def load(side: int | None) -> Tensor:
            sampling = self.sampling
            if side is not None:
                sampling = replace(sampling, size=side, fit="short")
                with suppress(VideoError):  # damaged further on; the first window is known to read
                    return self._read(entry.path, sampling, start).pixels
            return self._read(entry.path, sampling).pixels

        if entry.label:
            return Example(item, Clip("generated", load, item.key), None)
        counterfactual = Clip("counterfactual", load, None, unmade=True, caption=entry.caption)
        real = Clip("real", load, item.key)
        return Example(item, real, (real, counterfactual))
