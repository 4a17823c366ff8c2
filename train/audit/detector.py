"""What a detector's score follows among real videos, where it should follow nothing."""

from collections.abc import Mapping, Sequence
from itertools import permutations

import numpy as np
from numpy.typing import NDArray

from cfi.train.audit.duplicates import Clip, find_leaks, leak_finding
from cfi.train.audit.facts import CODEC, Facts, properties
from cfi.train.audit.results import DetectorAudit, Finding, Reliance, SourceGap, listed
from cfi.train.audit.separation import SIGNIFICANCE, separation

_ALARM_CORRELATION = 0.3
_FEWEST_REALS = 10
_MOST_SOURCES = 12


def audit_detector(
    real_scores: Mapping[str, NDArray[np.float64]],
    scored: Sequence[tuple[Facts, float]],
    *,
    fingerprints: Mapping[str, Sequence[str]],
    training: Sequence[Clip],
) -> DetectorAudit:
    """`real_scores` are by source, and `fingerprints` by video, one for each window."""
    gap, reliance = _widest_gap(real_scores), _reliance(scored)
    findings = []
    if gap and gap.alarm:
        text = (
            f"It scores real videos from {gap.higher} above those from {gap.lower} "
            f"(AUC {gap.auc:.2f}), so it also responds to where a video comes from."
        )
        findings.append(Finding("caution", "Real against real", text))
    elif gap:
        text = f"Its score shows no clear gap between real sources (AUC {gap.auc:.2f} at most)."
        findings.append(Finding("good", "Real against real", text))
    if followed := [f"{each.name} ({each.correlation:+.2f})" for each in reliance if each.alarm]:
        text = f"Among real videos its score correlates with {listed(followed, len(followed))}."
        findings.append(Finding("caution", "Follows the file", text))
    leaks = None
    if training:
        leaks = find_leaks(fingerprints, training)
        findings.append(leak_finding(leaks, compared=len(fingerprints)))
    else:
        findings.append(Finding("caution", "Leaks", "Not checked: its training clips are unknown."))
    return DetectorAudit(findings, leaks, gap, reliance)


def _widest_gap(scores: Mapping[str, NDArray[np.float64]]) -> SourceGap | None:
    largest = sorted(scores, key=lambda name: -len(scores[name]))[:_MOST_SOURCES]
    pairs = list(permutations([name for name in largest if len(scores[name]) >= _FEWEST_REALS], 2))
    found = {pair: separation(scores[pair[0]], scores[pair[1]], len(pairs)) for pair in pairs}
    gaps = [SourceGap(*pair, each.auc, each.alarm) for pair, each in found.items()]
    return max(gaps, key=lambda gap: (gap.alarm, gap.auc), default=None)


def _reliance(scored: Sequence[tuple[Facts, float]]) -> list[Reliance]:
    from scipy.stats import spearmanr

    reals = [facts for facts, _ in scored if not facts.entry.label]
    scores = [score for facts, score in scored if not facts.entry.label]
    if len(reals) < _FEWEST_REALS or len(set(scores)) == 1:
        return []
    columns = {name: values[:, 0] for name, values in properties(reals).items() if name != CODEC}
    found = []
    for name, values in columns.items():
        if np.ptp(values):
            correlation, chance = spearmanr(values, scores)
            alarm = abs(correlation) >= _ALARM_CORRELATION and chance < SIGNIFICANCE / len(columns)
            found.append(Reliance(name, float(correlation), bool(alarm)))
    return found
