"""From all that was gathered on one run to its figures, audit and verdict."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from cfi.settings import Settings
from cfi.shards.datasets import Protocol
from cfi.train.audit.detector import audit_detector
from cfi.train.audit.duplicates import Clip
from cfi.train.audit.facts import Facts
from cfi.train.audit.results import Audit, Finding, failure_findings
from cfi.train.evaluation.analyses import Points, analyse
from cfi.train.evaluation.judging.verdict import judge
from cfi.train.evaluation.metrics import as_published, measure
from cfi.train.evaluation.results import Delivery, Robustness, RunResult
from cfi.train.evaluation.scoring.notes import Notes
from cfi.train.evaluation.table import ScoreTable


@dataclass
class Evidence:
    """On one run. A scores.csv brings only the table."""

    table: ScoreTable
    notes: Notes = field(default_factory=Notes)
    training: Sequence[Clip] = ()
    robustness: Robustness | None = None


@dataclass(frozen=True)
class Shared:
    """On the videos, and so the same for every run."""

    audit: Audit | None
    examined: Sequence[Facts]
    delivery: Delivery | None
    benchmark: Protocol | None


def review(
    evidence: Evidence, shared: Shared, settings: Settings, *, scores_file: str
) -> tuple[RunResult, Points | None]:
    table, resamples, seed = evidence.table, settings.evaluate.resamples, settings.seed
    figures = measure(table, resamples=resamples, seed=seed)
    published = {}
    if shared.benchmark:
        published = as_published(table, shared.benchmark.name, resamples=resamples, seed=seed)
    scores = {row.name: row.score for row in table.rows}
    audit = audit_detector(
        {name: table.scores[mask] for label, name, mask in table.by_source() if not label},
        [(each, scores[each.entry.name]) for each in shared.examined if each.entry.name in scores],
        fingerprints=evidence.notes.fingerprints,
        training=evidence.training,
    )
    verdict = judge(
        figures,
        false_alarm_rate=table.false_alarm_rate,
        robustness=evidence.robustness,
        others=[
            *failure_findings(table.failures, len(table.rows) + len(table.failures)),
            *_dataset_findings(shared),
            *audit.findings,
        ],
    )
    analyses, points = analyse([*evidence.notes.observations.values()], seed=seed) or (None, None)
    result = RunResult(
        name=table.name,
        scores_file=scores_file,
        false_alarm_rate=table.false_alarm_rate,
        verdict=verdict,
        figures=figures,
        published=published,
        failures=list(table.failures),
        audit=audit,
        analyses=analyses,
        robustness=evidence.robustness,
    )
    return result, points


def _dataset_findings(shared: Shared) -> list[Finding]:
    if shared.audit is None:
        return [Finding("caution", "Shortcuts", "Not checked. Give the videos with the scores.")]
    shortcuts, *others = shared.audit.findings
    if any(each.alarm for each in shared.audit.shortcuts):
        then = (
            "That is before re-encoding, which cannot undo what earlier compression took away."
            if shared.delivery
            else "To see how much is left without them, add evaluate.reencode=true."
        )
        shortcuts = replace(shortcuts, text=f"{shortcuts.text} {then}")
    return [shortcuts, *others]
