"""Scoring a dataset. Each video is decoded once for all the detectors that share a sampling."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import partial
from itertools import chain, islice
from typing import TYPE_CHECKING, Any, TypeAlias

from cfi.base.errors import CfiError, VideoError
from cfi.base.parallel import decoding_workers, in_bursts, prefetch
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.base.team import ALONE, Team
from cfi.shards.datasets import Dataset, Entry
from cfi.shards.video import Sampling, Window, read_windows
from cfi.train.evaluation.scoring.notes import Notebook, Panel
from cfi.train.evaluation.table import Row, ScoreTable

if TYPE_CHECKING:
    from cfi.train.runs import Scorer, WindowScore

Reader: TypeAlias = Callable[..., Iterator[Window]]
# Told of each window as it is scored, with the scorer's index.
Watcher: TypeAlias = Callable[[int, Entry, Window, "WindowScore"], None]
Share: TypeAlias = tuple[dict[Entry, Any], Skips]  # what one process found, and what it skipped

_WINDOWS_AHEAD = 8


def score_videos(
    scorers: Sequence["Scorer"],
    dataset: Dataset,
    *,
    workers: int | None = None,
    read: Reader = read_windows,
    watch: Watcher | None = None,
    detailed: Collection[str] = (),
    notebook: Notebook | None = None,
    team: Team = ALONE,
) -> list[ScoreTable]:
    """One table for each scorer. The first window of a video in `detailed` keeps its tokens.

    Videos that `notebook` recalls are not read again. A `team`, which needs a notebook, shares
    out the rest.
    """
    check_labelled(dataset)
    entries = dataset.entries

    def score_share(panel: Panel, todo: Sequence[Entry]) -> Share:
        first, found, skips = next(iter(panel.values())), {}, Skips()
        videos = (read(entry.path, first.sampling, limit=first.max_windows) for entry in todo)
        ahead = in_bursts if first.device.type == "cpu" else prefetch
        begun = ahead(_begin, videos, workers=decoding_workers(workers))
        with progress("Scoring", len(todo)) as advance:
            for entry, windows in zip(todo, begun, strict=True):
                with skips.catching(entry.name):
                    found[entry] = _score(panel, entry, windows, watch, entry.name in detailed)
                    if notebook:
                        notebook.keep(panel, entry, found[entry])
                skips.check(len(entries))
                advance()
        if notebook and team.size > 1:  # the notes travel with the scores
            return {entry: notebook.export(entry, own) for entry, own in found.items()}, skips
        return found, skips

    tables: dict[int, ScoreTable] = {}
    for indices in by_sampling(scorers).values():
        panel = {index: scorers[index] for index in indices}
        scores = team.once(partial(_recall, notebook, panel, entries))
        todo = [entry for entry in entries if entry not in scores]
        shares = team.gather(partial(score_share, panel, team.share(todo)))
        for found, _ in shares:
            if notebook and team.size > 1:
                found = {e: notebook.restore(panel, e, kept) for e, kept in found.items()}
            scores |= found
        skips = Skips.of_team([own for _, own in shares])
        skips.check(len(entries))
        for index in indices:
            rows = [Row.of(entry, scores[entry][index]) for entry in entries if entry in scores]
            tables[index] = table_of(scorers[index], rows, skips)
    return [tables[index] for index in range(len(scorers))]


def _recall(
    notebook: Notebook | None, panel: Panel, entries: Sequence[Entry]
) -> dict[Entry, dict[int, float]]:
    return {e: own for e in entries if notebook and (own := notebook.recall(panel, e))}


def _begin(windows: Iterator[Window]) -> Iterator[Window] | VideoError:
    """Decode a short video whole. The rest of a long one waits, so that memory stays bounded."""
    try:
        return chain(list(islice(windows, _WINDOWS_AHEAD)), windows)
    except VideoError as error:
        return error


def _score(
    scorers: Panel,
    entry: Entry,
    windows: Iterator[Window] | VideoError,
    watch: Watcher | None,
    details: bool,
) -> dict[int, float]:
    """All scorers in turn on each window, so that they can share the work of a frozen backbone."""
    if isinstance(windows, VideoError):
        raise windows
    results: dict[int, list[WindowScore]] = {index: [] for index in scorers}
    for number, window in enumerate(windows):
        for index, scorer in scorers.items():
            result = scorer.score(window.pixels, details=details and number == 0)
            results[index].append(result)
            if watch:
                watch(index, entry, window, result)
    return {index: float(scorer.judge(results[index])) for index, scorer in scorers.items()}


def by_sampling(scorers: Sequence["Scorer"]) -> dict[tuple[Sampling, int | None], list[int]]:
    """The indices of the scorers that look at the same windows."""
    panels = defaultdict(list)
    for index, scorer in enumerate(scorers):
        panels[scorer.sampling, scorer.max_windows].append(index)
    return panels


def table_of(scorer: "Scorer", rows: Sequence[Row], skips: Skips) -> ScoreTable:
    # Every detector has seen some real source. One that names none has not said what it saw.
    known = bool(scorer.generators or scorer.real_sources)
    return ScoreTable(
        scorer.name,
        rows,
        scorer.threshold,
        scorer.false_alarm_rate,
        generators=scorer.generators if known else None,
        real_sources=scorer.real_sources if known else None,
        failures=skips.files,
        midpoint=scorer.combine([0.0]),
    )


def check_labelled(dataset: Dataset) -> None:
    if not dataset.labelled:
        raise CfiError(
            "These videos have no labels. Sort them into real/<source>/ and fake/<generator>/, or "
            "list them in a CSV of path,label,source. For scores alone, use cfi predict."
        )
