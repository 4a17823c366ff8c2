"""How far the files' properties give the label away, with no look at the picture."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cfi.train.audit.facts import Facts, properties, unit
from cfi.train.audit.results import Finding, Shortcut, SourceProfile, listed
from cfi.train.audit.separation import can_alarm, separation

TOGETHER = "all together"
_FOLDS = 5


@dataclass(frozen=True)
class _Problem:
    """Each array is (N,). Reals weigh as much as all generators, and each generator the same."""

    generated: NDArray[np.bool_]
    sources: NDArray[np.str_]
    weights: NDArray[np.float64]
    folds: NDArray[np.intp]


def find_shortcuts(videos: Sequence[Facts], *, seed: int) -> list[Shortcut]:
    """One result for each property and one for all together; none if the videos are too few.

    Small trees are fitted, since a plain AUC would miss a class that sits between two values of the
    other. Every figure is on videos that the tree was not fitted on.
    """
    from sklearn.ensemble import ExtraTreesClassifier
    from sklearn.tree import DecisionTreeClassifier

    videos = _independent(videos)
    generators = sorted({video.entry.source for video in videos if video.entry.label})
    reals = sum(not video.entry.label for video in videos)
    if not generators or reals < 2 or len(videos) - reals < 2:
        return []
    columns = properties(videos)
    tests = (len(columns) + 1) * (len(generators) + (len(generators) > 1))
    if not can_alarm(reals, len(videos) - reals, tests):
        return []
    problem = _pose(videos)

    def judge(name: str, model: Any, values: NDArray[np.float64]) -> Shortcut:
        scores = _held_out_scores(model, values, problem)
        real = scores[~problem.generated]
        by_generator = {
            source: separation(scores[problem.generated & (problem.sources == source)], real, tests)
            for source in generators
        }
        return Shortcut(name, separation(scores[problem.generated], real, tests), by_generator)

    state = seed % 2**32
    tree = DecisionTreeClassifier(max_leaf_nodes=16, min_samples_leaf=3, random_state=state)
    forest = ExtraTreesClassifier(40, min_samples_leaf=2, max_features=None, random_state=state)
    return [
        *(judge(name, tree, values) for name, values in columns.items()),
        judge(TOGETHER, forest, _ranks(np.hstack(list(columns.values())))),
    ]


def _independent(videos: Sequence[Facts]) -> list[Facts]:
    """One video of a group for each source: two cuts of one film are not two pieces of evidence."""
    return list(
        {
            (video.entry.label, video.entry.source, unit(video.entry)): video for video in videos
        }.values()
    )


def _pose(videos: Sequence[Facts]) -> _Problem:
    generated = np.array([bool(video.entry.label) for video in videos])
    sizes = Counter(video.entry.source for video in videos if video.entry.label)
    weights = np.array(
        [1 / sizes[video.entry.source] if video.entry.label else 0 for video in videos]
    )
    weights[~generated] = len(sizes) / (~generated).sum()
    fold_of: dict[str, int] = {}
    for video in sorted(videos, key=lambda video: (video.entry.label, video.entry.source)):
        fold_of.setdefault(unit(video.entry), len(fold_of) % _FOLDS)
    folds = np.array([fold_of[unit(video.entry)] for video in videos])
    return _Problem(generated, np.array([video.entry.source for video in videos]), weights, folds)


def _held_out_scores(model: Any, values: NDArray[np.float64], problem: _Problem) -> np.ndarray:
    scores = np.full(len(values), 0.5)
    for fold in np.unique(problem.folds):
        held = problem.folds == fold
        labels, weights = problem.generated[~held], problem.weights[~held]
        if labels.any() and not labels.all():
            # Balanced within the fold, so that a useless property scores 0.5 in every fold.
            weights = weights / np.where(labels, weights[labels].sum(), weights[~labels].sum())
            model.fit(values[~held], labels, sample_weight=weights)
            scores[held] = model.predict_proba(values[held])[:, 1]
    return scores.round(6)


def _ranks(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """The forest cuts at random within a range, which one outlier would otherwise stretch."""
    from scipy.stats import rankdata

    return rankdata(values, axis=0)


def shortcut_finding(shortcuts: Sequence[Shortcut]) -> Finding:
    if not shortcuts:
        text = "Not checked: that takes about ten unrelated videos of each class."
        return Finding("caution", "Shortcuts", text)
    *alone, together = shortcuts
    if not any(shortcut.alarm for shortcut in shortcuts):
        names = listed([shortcut.name for shortcut in alone], most=len(alone))
        return Finding("good", "Shortcuts", f"None found in {names}.")

    def reach(shortcut: Shortcut) -> str:
        if shortcut.pooled.alarm:
            return f"{shortcut.name} (AUC {shortcut.pooled.auc:.2f})"
        return f"{shortcut.name} (for {listed(shortcut.exposed, most=2)})"

    found = sorted((each for each in alone if each.alarm), key=lambda each: -each.pooled.auc)
    if not found:
        text = f"The files' properties give the label away in combination: {reach(together)}."
    else:
        text = (
            f"The label can be read from the files' {listed([*map(reach, found)], len(found))}. "
            f"Together they reach AUC {together.pooled.auc:.2f}."
        )
    return Finding("caution", "Shortcuts", text)


def profile_sources(videos: Sequence[Facts]) -> list[SourceProfile]:
    def median(values: Iterable[float | None]) -> float | None:
        known = [value for value in values if value is not None]
        return float(np.median(known)) if known else None

    def commonest(values: Iterable[str]) -> str:
        return Counter(values).most_common(1)[0][0]

    profiles = []
    for label, source in sorted({(video.entry.label, video.entry.source) for video in videos}):
        own = [
            video for video in videos if (video.entry.label, video.entry.source) == (label, source)
        ]
        profiles.append(
            SourceProfile(
                label=label,
                name=source,
                videos=len(own),
                size=commonest(f"{video.info.width}×{video.info.height}" for video in own),
                codec=commonest(video.info.codec for video in own),
                fps=median(video.info.fps for video in own),
                duration=median(video.info.duration for video in own),
                bit_rate=median(video.info.bit_rate for video in own),
                repeated_share=median(video.repeated_share for video in own),
            )
        )
    return profiles
