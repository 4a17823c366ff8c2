"""Fitting a detector's probe, and scoring clips by probes that have not seen their like."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

import torch
from torch import Tensor

from cfi.base.progress import progress
from cfi.base.seeds import digest
from cfi.models.probe import Ridge, Targets
from cfi.settings import Settings
from cfi.shards.store import Role
from cfi.train.data.batches import Row, degraded
from cfi.train.data.source import Clip, Item, Source
from cfi.train.data.splits import Split, deal_unseen, first_windows
from cfi.train.fitting.feed import Feed
from cfi.train.fitting.validation import Validation

# "scored" is a clip as `predict` would meet it, and "other" any further view.
_Form = Literal["scored", "degraded", "native", "twin", "other"]


@dataclass(frozen=True)
class _View:
    item: Item
    clip: Clip
    form: _Form


def probe_sample(items: Sequence[Item], most: int) -> list[Item]:
    """At most `most` windows, half of each class as far as they reach, whatever the seed."""
    reals, generated = (
        sorted((item for item in items if item.label == label), key=lambda item: digest(item.key))
        for label in (0, 1)
    )
    reals = reals[: max(most // 2, most - len(generated))]
    return reals + generated[: most - len(reals)]


class ProbeFit:
    """The statistics of a sample of `items`, by the backbone as it is now.

    `heed` is called between batches, so that the job can be stopped.
    """

    def __init__(
        self,
        feed: Feed,
        source: Source,
        items: Sequence[Item],
        settings: Settings,
        *,
        counterfactuals: bool,
        hard: Collection[str],
        heed: Callable[[], None],
    ) -> None:
        self._feed, self._settings, self._hard = feed, settings, set(hard)
        self._items = probe_sample(items, settings.probe.windows)
        self._views = list(self._plan(source, counterfactuals))
        self._twinned = {view.item.key for view in self._views if view.form == "twin"}
        rows, self._votes = self._collect(heed)
        probe = feed.detector.classifier.probe
        assert probe is not None
        self._ridge = Ridge(probe, rows, penalty=settings.probe.ridge)

    def fit(self) -> None:
        self._ridge.fit(self._tasks({item.key for item in self._items}))

    def unseen_logits(self, split: Split) -> Validation:
        """Each video's logit by probes that were fitted without it.

        A probe that has seen the video's source flatters it, and one that has not knows fewer
        sources than the final probe does. So it is the mean of the two. The head and the backbone
        have seen the training videos all the same, so their logits are shifted and spread
        until they are no better than those of validation.
        """
        logits = self._votes.clone()
        for by_source in (True, False):
            folds = deal_unseen(self._items, by_source=by_source)
            for fold in set(folds.values()):
                held = torch.tensor([folds[view.item.key] == fold for view in self._views])
                tasks = self._tasks({key for key, own in folds.items() if own != fold})
                logits[held] += self._ridge.logits(tasks).cpu()[held] / 2
        first = {item.key for item in first_windows(self._items, seed=0)}
        validation = {item.key for item in split.validation}
        by_role: dict[Role, tuple[list[float], list[float]]] = defaultdict(lambda: ([], []))
        for view, logit in zip(self._views, logits.tolist(), strict=True):
            if view.form == "scored" and view.item.key in first:
                by_role[view.clip.role][view.item.key in validation].append(logit)
        found = Validation([], [])
        for role, (trained, untrained) in by_role.items():
            worse, kind = (1, found.reals) if role == "real" else (-1, found.fakes)
            kind += untrained + _no_better(trained, than=untrained, worse=worse)
        return found

    def _plan(self, source: Source, counterfactuals: bool) -> Iterator[_View]:
        items = {item.key: item for item in self._items}
        native = self._settings.probe.native and any(item.label for item in self._items)
        for example in source.stream(items, None):
            item, clips = items[example.item.key], [example.original]
            if counterfactuals and example.pair:
                clips.append(example.pair[1])
                if twin := example.twin:
                    yield from (_View(item, clip, "twin") for clip in (twin, _mirrored(twin)))
                for fraction in self._settings.probe.fusions if example.fuse else ():
                    assert example.fuse
                    yield _View(item, example.fuse(fraction), "other")
            for clip in clips:
                yield _View(item, clip, "scored")
                yield _View(item, _mirrored(clip), "other")
            if self._settings.train.degrade:
                yield _View(item, degraded(example, None), "degraded")
            if example.native and native:
                yield _View(item, example.native, "native")

    @torch.no_grad()
    def _collect(self, heed: Callable[[], None]) -> tuple[Tensor, Tensor]:
        """Each view's statistics, and the head's share of its logit if it is `scored`."""
        feed, views, classifier = self._feed, self._views, self._feed.detector.classifier
        kept = {} if feed.tuned else feed.cache.statistics
        rows = {i: kept[v.clip.key] for i, v in enumerate(views) if v.clip.key in kept}
        todo = [i for i, view in enumerate(views) if view.form == "scored" or i not in rows]
        votes, places = torch.zeros(len(views)), iter(todo)
        with progress("Fitting the probe", len(todo)) as advance:
            for batch, reading in feed.score(self._row(views[i]) for i in todo):
                output = classifier.decide(reading)
                assert output.parts and reading.statistics is not None
                own = (output.logit - output.parts[0]).tolist()
                for statistics, vote, i in zip(reading.statistics.cpu(), own, places, strict=False):
                    rows[i], votes[i] = statistics.clone(), vote
                    if key := views[i].clip.key:
                        kept[key] = rows[i]
                advance(len(batch))
                heed()
        stacked = torch.stack([rows[i] for i in range(len(views))])
        return stacked.to(feed.device if feed.device.type == "cuda" else "cpu"), votes

    def _row(self, view: _View) -> Row:
        """Only the tokens of clips that an epoch will meet are worth keeping."""
        keep = view.form in ("scored", "degraded") and not self._feed.tuned
        return Row(view.item.key, view.clip if keep else replace(view.clip, key=None))

    def _tasks(self, keys: Collection[str]) -> list[Targets]:
        """Real against generated, and real against counterfactual, as far as there are any.

        Apart, neither kind of evidence can crowd out the other.
        """
        tasks = (self._task(keys, fake) for fake in ("generated", "counterfactual"))
        return [task for task in tasks if task]

    def _task(self, keys: Collection[str], fake: Role) -> Targets | None:
        """Each class weighs half the number of windows, and its degraded clips their share."""

        def kind(view: _View) -> tuple[Role, bool] | None:
            if view.item.key not in keys or view.clip.role not in ("real", fake):
                return None
            if fake == "generated":
                used = view.form != "twin"
            elif view.clip.role == "real" and view.item.key in self._twinned:
                used = view.form in ("twin", "degraded")  # the rest would be told by the codecs
            else:
                used = view.form != "native"  # with no counterfactual, it says that sharp is real
            return (view.clip.role, view.form == "degraded") if used else None

        kinds = [kind(view) for view in self._views]
        counts = Counter(each for each in kinds if each)
        if not counts["real", False] or not counts[fake, False]:
            return None

        def weight(view: _View, role: Role, is_degraded: bool) -> float:
            worn = self._settings.train.degrade / 2 if counts[role, True] else 0
            twice = role == "real" and view.item.key in self._hard
            share = (1 + twice) * (worn if is_degraded else 1 - worn)
            return share * len(keys) / 2 / counts[role, is_degraded]

        weights = [weight(v, *k) if k else 0.0 for v, k in zip(self._views, kinds, strict=True)]
        generated = [view.clip.role != "real" for view in self._views]
        return Targets(torch.tensor(generated), torch.tensor(weights))


def _mirrored(clip: Clip) -> Clip:
    key = clip.key and f"{clip.key}/mirrored"
    return replace(clip, load=lambda side: clip.load(side).flip(-1), key=key)


def _no_better(logits: list[float], *, than: list[float], worse: int = 1) -> list[float]:
    """`worse` is 1 where a high logit is the mistake, and -1 where a low one is."""
    if min(len(logits), len(than)) < 2:
        return logits
    (spread, mean), (other_spread, other_mean) = (
        torch.std_mean(torch.tensor(each)) for each in (logits, than)
    )
    stretch = max(1.0, float(other_spread / (spread + 1e-9)))
    return (
        (torch.tensor(logits) - mean) * stretch + worse * max(worse * mean, worse * other_mean)
    ).tolist()
