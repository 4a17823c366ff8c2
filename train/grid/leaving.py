"""Measuring on sources that are left out of the training data in turn."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from cfi.base.errors import CfiError
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.settings import Settings
from cfi.train.data.source import Item, Source
from cfi.train.data.splits import MOST_FOLDS, deal_sources
from cfi.train.evaluation.scoring.videos import table_of
from cfi.train.evaluation.table import Row, ScoreTable
from cfi.train.runs import Scorer

_STAND_IN = "counterfactuals"


def source_folds(items: Sequence[Item]) -> list[tuple[str, ...]]:
    """Each source once. Every fold has a real one, and generators as far as they reach.

    A lone generator stays in training.
    """
    sizes = Counter((item.label, item.source) for item in items)
    reals, generators = (sum(label == wanted for label, _ in sizes) for wanted in (0, 1))
    if reals < 2:
        raise CfiError(
            "Leaving sources out needs two real sources or more. Sort the videos into "
            "real/<source>/, or give --test."
        )
    count = min(reals, MOST_FOLDS)
    fold_of = deal_sources({k: n for k, n in sizes.items() if generators > 1 or not k[0]}, count)
    return [tuple(sorted(k[1] for k in fold_of if fold_of[k] == fold)) for fold in range(count)]


def without(settings: Settings, sources: Sequence[str]) -> Settings:
    exclude = (*settings.data.exclude, *sources)
    return replace(settings, data=replace(settings.data, exclude=exclude))


def score_left_out(scorer: Scorer, source: Source, held: Collection[str]) -> ScoreTable:
    """Where the data has no generator to leave out, counterfactuals stand in for one.

    A video that shares its group with one that was trained on is not unseen, and is left aside.
    """
    seen = {(item.label, item.group) for item in source.items if item.source not in held}
    items = [i for i in source.items if i.source in held and (i.label, i.group) not in seen]
    stand_in = len({item.source for item in source.items if item.label}) < 2
    results = defaultdict(list)
    with progress("Scoring", len(items)) as advance:
        for example in source.stream({item.key for item in items}, None):
            item = example.item
            row = Row(item.name, item.label, item.source, item.group, 0.0)
            results[row].append(scorer.score(example.original.load(None)))
            if stand_in and example.pair and not example.pair[1].unmade:
                row = Row(f"{item.name} (counterfactual)", 1, _STAND_IN, item.group, 0.0)
                results[row].append(scorer.score(example.pair[1].load(None)))
            advance()
    if not results:
        raise CfiError(f"All of {', '.join(held)} also lies in other sources. Remove the copies.")
    rows = [replace(row, score=scorer.judge(own)) for row, own in results.items()]
    return table_of(scorer, rows, Skips())
