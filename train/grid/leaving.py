"""Measuring on sources that are left out of the training data in turn."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

from cfi.base.errors import CfiError
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.settings import Settings
from cfi.train.data.source import Source
from cfi.train.data.splits import MOST_FOLDS, deal_sources, join_copies
from cfi.train.evaluation.scoring.videos import table_of
from cfi.train.evaluation.table import Row, ScoreTable
from cfi.train.runs import Scorer

_STAND_IN = "counterfactuals"


def source_folds(source: Source) -> list[tuple[str, ...]]:
    """Each source once. Every fold has a real one and, if there are two or more, a generator."""
    sizes = Counter((item.label, item.source) for item in source.items)
    reals, generators = (sum(label == wanted for label, _ in sizes) for wanted in (0, 1))
    if reals < 2:
        raise CfiError(
            "Leaving sources out needs two real sources or more. Sort the videos into "
            "real/<source>/, or give --test."
        )
    examples = source.stream({item.key for item in source.items if not item.label}, None)
    if generators < 2 and not any(e.pair and not e.pair[1].unmade for e in examples):
        raise CfiError(
            "Leaving sources out needs two generators, or shards with counterfactuals. Add some, "
            "or give --test."
        )
    if len(names := [name for _, name in sizes]) > len(set(names)):
        raise CfiError(
            f"{max(names, key=names.count)} names a real source and a generator. Rename one."
        )
    count = min(reals, MOST_FOLDS, generators if generators > 1 else reals)
    fold_of = deal_sources({k: n for k, n in sizes.items() if generators > 1 or not k[0]}, count)
    return [tuple(sorted(k[1] for k in fold_of if fold_of[k] == fold)) for fold in range(count)]


def without(settings: Settings, sources: Sequence[str]) -> Settings:
    exclude = (*settings.data.exclude, *sources)
    return replace(settings, data=replace(settings.data, exclude=exclude))


def score_left_out(scorer: Scorer, source: Source, held: Collection[str]) -> ScoreTable:
    """Where the data has no generator to leave out, counterfactuals stand in for one.

    A video with a copy or a group-mate of its class in training is not unseen, and is left aside.
    """
    joined = join_copies(source.items)
    seen = {(i.label, joined[i.group]) for i in source.items if i.source not in held}
    items = [i for i in source.items if i.source in held and (i.label, joined[i.group]) not in seen]
    stand_in = len({item.source for item in source.items if item.label}) < 2
    results = defaultdict(list)
    with progress("Scoring", len(items)) as advance:
        for example in source.stream({item.key for item in items}, None):
            item = example.item
            row = Row(item.name, item.label, item.source, item.group, 0.0)
            own = (stand_in and example.twin) or example.original
            results[row].append(scorer.score(own.load(None)))
            if stand_in and example.pair:
                row = Row(f"{item.name} (counterfactual)", 1, _STAND_IN, item.group, 0.0)
                results[row].append(scorer.score(example.pair[1].load(None)))
            advance()
    if not results:
        raise CfiError(f"All of {', '.join(held)} also lies in other sources. Remove the copies.")
    rows = [replace(row, score=scorer.judge(own)) for row, own in results.items()]
    return table_of(scorer, rows, Skips())
