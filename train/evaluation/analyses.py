"""The papers' looks inside a detector: its feature space, and the velocity of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from einops import reduce
from torch import Tensor

from cfi.train.evaluation.metrics.weighted import Floats
from cfi.train.evaluation.results import Analyses, FeatureFigures, VelocityFigures

_FEWEST_VIDEOS = 10
_COMPONENTS = 50
_FOLDS = 5


@dataclass(frozen=True)
class Velocity:
    """Of one clip: log10 of a condition number, and two energies of shape (D,)."""

    log_condition: float
    energy_before: Floats
    energy_after: Floats


@dataclass(frozen=True)
class Observation:
    """What is kept of one video's first window."""

    generated: bool
    source: str
    features: dict[str, Floats]
    velocity: Velocity | None


@dataclass(frozen=True)
class Points:
    """What the plots of the analyses draw. maps: (N, 2) for each kind of feature."""

    observations: Sequence[Observation]
    maps: dict[str, Floats]


def velocity_of(tokens: Tensor) -> Velocity | None:
    """tokens: (T, P, D). None if the clip stands still."""
    velocity = tokens.float().diff(dim=0)
    energy = velocity.square()
    per_step = reduce(energy, "t p d -> t", "mean")
    if not per_step.any():
        return None
    # One step stands for the clip, as a decomposition costs about a tenth of a small backbone's
    # pass. It is the median of those that move: a repeated frame has no condition number.
    step = velocity[per_step == per_step[per_step > 0].median()][0].cpu().double()
    gram = step @ step.T if len(step) <= step.shape[1] else step.T @ step
    squares = torch.linalg.eigvalsh(gram)
    smallest = squares[0].clamp(min=squares[-1] * torch.finfo(torch.float64).eps)
    pooled = reduce(velocity, "t p d -> t d", "mean")
    return Velocity(
        log_condition=float((squares[-1] / smallest).log10() / 2),
        energy_before=as_array(reduce(energy, "t p d -> d", "mean")),
        energy_after=as_array(reduce(pooled.square(), "t d -> d", "mean")),
    )


def as_array(values: Tensor) -> Floats:
    return values.cpu().double().numpy()


def cohens_d(first: Floats, second: Floats) -> Floats:
    """(N, ...) and (M, ...): the gap between the means, in pooled standard deviations."""
    squares = len(first) * first.var(axis=0) + len(second) * second.var(axis=0)
    spread = np.sqrt(squares / (len(first) + len(second) - 2))
    return (first.mean(axis=0) - second.mean(axis=0)) / np.where(spread > 0, spread, np.inf)


def velocity_effects(observations: Sequence[Observation]) -> dict[str, Floats]:
    """Cohen's d of generated over real for each field of `Velocity`; empty if few clips move."""
    generated = [each.velocity for each in observations if each.velocity and each.generated]
    real = [each.velocity for each in observations if each.velocity and not each.generated]
    if min(len(generated), len(real)) < 2:
        return {}
    return {
        name: cohens_d(*(np.array([getattr(v, name) for v in side]) for side in (generated, real)))
        for name in Velocity.__annotations__
    }


def analyse(observations: Sequence[Observation], *, seed: int) -> tuple[Analyses, Points] | None:
    if len(observations) < _FEWEST_VIDEOS:
        return None
    from sklearn.decomposition import PCA
    from sklearn.manifold import TSNE
    from sklearn.metrics import silhouette_score
    from sklearn.preprocessing import scale

    generated = np.array([each.generated for each in observations])
    sources = np.array([each.source for each in observations])
    figures, maps = {}, {}
    for kind in observations[0].features:
        features = np.stack([each.features[kind] for each in observations])
        if features.shape[1] < 2 or not np.ptp(features, axis=0).any():
            continue
        # G2VD takes both the silhouette and the map from standardised principal components.
        components = min(_COMPONENTS, len(features) - 1, features.shape[1])
        features = PCA(components, svd_solver="full").fit_transform(scale(features))
        both = generated.any() and not generated.all()
        figures[kind] = FeatureFigures(
            silhouette=float(silhouette_score(features, generated)) if both else None,
            real_source_auc=_probe_sources(features[~generated], sources[~generated]),
        )
        perplexity = min(30, (len(features) - 1) // 3)
        tsne = TSNE(perplexity=perplexity, max_iter=500, random_state=seed % 2**32)
        maps[kind] = tsne.fit_transform(features)

    velocity = None
    if effects := velocity_effects(observations):
        velocity = VelocityFigures(
            condition_number=float(effects["log_condition"]),
            energy_before_pooling=float(np.abs(effects["energy_before"]).mean()),
            energy_after_pooling=float(np.abs(effects["energy_after"]).mean()),
        )
    return Analyses(len(observations), figures, velocity), Points(observations, maps)


def _probe_sources(features: Floats, sources: np.ndarray) -> float | None:
    """The mean AUC, on held-out videos, of a linear probe for each real source against the rest."""
    from sklearn.linear_model import RidgeClassifier
    from sklearn.model_selection import cross_val_score

    names, sizes = np.unique(sources, return_counts=True)
    names = names[sizes >= _FOLDS]
    if len(names) < 2:
        return None
    probe = RidgeClassifier(alpha=len(features))
    aucs = [
        cross_val_score(probe, features, sources == name, cv=_FOLDS, scoring="roc_auc")
        for name in names
    ]
    return float(np.mean(aucs))
