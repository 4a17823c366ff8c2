"""`cfi evaluate`."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from cfi.base.devices import pick_device
from cfi.base.errors import CfiError
from cfi.base.files import StrPath, atomic, write_json
from cfi.base.parallel import decoding_workers
from cfi.base.team import Team, join_team
from cfi.presets import save_settings
from cfi.settings import Settings
from cfi.shards.datasets import Dataset, Entry
from cfi.shards.video import Window, read_windows
from cfi.train.audit.dataset import assess, examine
from cfi.train.audit.facts import Facts, sample
from cfi.train.audit.results import Audit
from cfi.train.evaluation import inputs
from cfi.train.evaluation.analyses import Points
from cfi.train.evaluation.inputs import Run, Videos
from cfi.train.evaluation.judging.review import Evidence, Shared, review
from cfi.train.evaluation.metrics import compare
from cfi.train.evaluation.output import (
    METRICS,
    Stopwatch,
    claim_output,
    list_files,
    make_room,
)
from cfi.train.evaluation.results import Delivery, Evaluation
from cfi.train.evaluation.scoring.degrade import common_delivery, degradations, delivered_windows
from cfi.train.evaluation.scoring.journal import Journal
from cfi.train.evaluation.scoring.notes import Notebook, Notes
from cfi.train.evaluation.scoring.robustness import sweep
from cfi.train.evaluation.scoring.videos import score_videos
from cfi.train.evaluation.table import ScoreTable, write_scores

if TYPE_CHECKING:
    from cfi.train.runs import Scorer, WindowScore


def evaluate(
    runs: "Run | Sequence[Run]",
    videos: Videos | None = None,
    *,
    out: StrPath,
    settings: Settings | None = None,
    reals: Videos | None = None,
    overwrite: bool = False,
) -> Evaluation:
    """Measure and audit detectors on labelled videos, and write the report to the folder `out`.

    A run is a folder, a hub id, a published name, a loaded detector or any detector's scores.csv.
    `videos` may be left out if all runs are scores. `reals` lends real videos to a dataset.
    Under torchrun the processes share the videos out.
    """
    settings, out, clock = settings or Settings(), Path(out), Stopwatch()
    given = list(runs) if isinstance(runs, Sequence) and not isinstance(runs, str) else [runs]
    if not given:
        raise CfiError("There is nothing to evaluate. Give a run or a scores.csv.")
    team = join_team(pick_device(settings.device))
    dataset = team.once(lambda: inputs.find_dataset(videos, reals, settings))
    with team.leader_in(claim_output(out, overwrite=overwrite)):
        opened = [inputs.open_run(run, dataset, settings, out) for run in given]
        delivery = None
        if dataset and settings.evaluate.reencode:
            crf, seed = settings.evaluate.reencode_crf, settings.seed
            delivery = team.once(partial(common_delivery, dataset.entries, crf=crf, seed=seed))
        clock.lap("loading")

        scorers = [run for run in opened if not isinstance(run, ScoreTable)]
        journal = Journal(out, (settings.evaluate, settings.seed, delivery), team)
        scored = iter(
            _gather(scorers, dataset, delivery, settings, journal, clock, team) if dataset else ()
        )
        evidence = [
            Evidence(run) if isinstance(run, ScoreTable) else next(scored) for run in opened
        ]
        evaluation = team.once(lambda: _judge(evidence, dataset, delivery, settings, out, clock))
        journal.discard()
    return evaluation


def _judge(
    evidence: Sequence[Evidence],
    dataset: Dataset | None,
    delivery: Delivery | None,
    settings: Settings,
    out: Path,
    clock: Stopwatch,
) -> Evaluation:
    names = inputs.distinct_names([own.table.name for own in evidence])
    for own, name in zip(evidence, names, strict=True):
        own.table = replace(own.table, name=name)

    # Re-encoded windows no longer say what the files are like.
    known = {} if delivery else max((own.notes.facts for own in evidence), key=len)
    audit, examined = _audit(dataset, known, settings) if dataset else (None, [])
    clock.lap("audit")
    shared = Shared(audit, examined, delivery, dataset.protocol if dataset else None)
    judged = [
        review(own, shared, settings, scores_file=file)
        for own, file in zip(evidence, inputs.scores_files(names), strict=True)
    ]
    first, *others = tables = [own.table for own in evidence]
    resamples, seed = settings.evaluate.resamples, settings.seed
    evaluation = Evaluation(
        runs=[result for result, _ in judged],
        differences=[compare(other, first, resamples=resamples, seed=seed) for other in others],
        audit=audit,
        benchmark=shared.benchmark,
        reencoded=delivery,
    )
    clock.lap("figures")
    _write(out, evaluation, tables, [points for _, points in judged], dataset, settings, clock)
    return evaluation


def _gather(
    scorers: Sequence["Scorer"],
    dataset: Dataset,
    delivery: Delivery | None,
    settings: Settings,
    journal: Journal,
    clock: Stopwatch,
    team: Team,
) -> list[Evidence]:
    if not scorers:
        return []
    options, notes = settings.evaluate, [Notes() for _ in scorers]
    detailed = {
        each.name for each in sample(dataset.entries, options.analysis_videos, settings.seed)
    }

    def watch(index: int, entry: Entry, window: Window, result: "WindowScore") -> None:
        clock.lap("scoring")
        notes[index].add(entry, window, result, observe=entry.name in detailed)
        clock.lap("figures")

    read = partial(delivered_windows, delivery=delivery) if delivery else read_windows
    tables = score_videos(
        scorers,
        dataset,
        workers=settings.workers,
        read=read,
        watch=watch,
        detailed=detailed,
        notebook=Notebook(notes, journal),
        team=team,
    )
    clock.lap("scoring")
    for table, own in zip(tables, notes, strict=True) if team.leads else ():
        own.keep_only([row.name for row in table.rows])
    evidence = [
        Evidence(table, own, scorer.training_clips)
        for table, own, scorer in zip(tables, notes, scorers, strict=True)
    ]
    if options.robustness:
        scored = set.intersection(*({row.name for row in table.rows} for table in tables))
        readable = [each for each in dataset.entries if each.name in scored]
        chosen = sample(readable, options.robustness_videos, settings.seed)
        workers = decoding_workers(settings.workers)
        swept = sweep(
            scorers,
            chosen,
            degradations(options),
            delivery=delivery,
            workers=workers,
            journal=journal,
            team=team,
        )
        for each, robustness in zip(evidence, swept, strict=True):
            each.robustness = robustness
        clock.lap("robustness")
    return evidence


def _audit(
    dataset: Dataset, known: dict[str, Facts], settings: Settings
) -> tuple[Audit, list[Facts]]:
    entries = [facts.entry for facts in known.values()] or dataset.entries
    chosen = sample(entries, settings.evaluate.audit_videos, settings.seed)
    examined, failures = examine(chosen, known, workers=settings.workers)
    compared = list(known.values()) or examined
    audit = assess(examined, compared, videos=len(dataset.entries), seed=settings.seed)
    return replace(audit, failures=failures), examined


def _write(
    out: Path,
    evaluation: Evaluation,
    tables: Sequence[ScoreTable],
    points: Sequence[Points | None],
    dataset: Dataset | None,
    settings: Settings,
    clock: Stopwatch,
) -> None:
    """The scores first, since they took longest, and metrics.json last, as the sign of a whole."""
    from cfi.train.report.page import build_report

    names = [run.scores_file for run in evaluation.runs]
    make_room(out, names)
    for name, table in zip(names, tables, strict=True):
        write_scores(out / name, table)
    files = build_report(
        evaluation,
        tables,
        points,
        paths={entry.name: entry.path for entry in dataset.entries} if dataset else {},
        mistakes=settings.evaluate.mistakes,
        plot_format=settings.evaluate.plot_format,
    )
    list_files(out, [*names, *files])
    for name, content in files.items():
        with atomic(out / name) as file:
            file.write(content)
    save_settings(settings, out, sections=["data", "evaluate"])
    clock.lap("report")
    write_json(out / "timing.json", {stage: round(s, 2) for stage, s in clock.seconds.items()})
    write_json(out / METRICS, evaluation)
