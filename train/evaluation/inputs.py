"""From what a user names to the videos and detectors of an evaluation."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from cfi.base.errors import CfiError
from cfi.base.files import StrPath
from cfi.settings import Settings
from cfi.shards.datasets import Dataset, borrow_reals, find_videos
from cfi.shards.suffixes import TABLE_SUFFIXES
from cfi.train.evaluation.scoring.videos import check_labelled
from cfi.train.evaluation.table import ScoreTable, read_scores

if TYPE_CHECKING:
    from cfi.train.runs import Scorer

Run: TypeAlias = "StrPath | Scorer"
Videos: TypeAlias = StrPath | Sequence[StrPath]


def find_dataset(videos: Videos | None, reals: Videos | None, settings: Settings) -> Dataset | None:
    if not videos:
        if reals:
            raise CfiError("--reals adds real videos to a dataset. Give that dataset too.")
        return None
    split, fraction = settings.data.split or "test", settings.data.fraction
    dataset = find_videos(videos, split=split, fraction=fraction, seed=settings.seed)
    check_labelled(dataset)
    return borrow_reals(dataset, reals, split=split) if reals else dataset


def open_run(
    run: Run, dataset: Dataset | None, settings: Settings, out: Path
) -> "Scorer | ScoreTable":
    rate = settings.evaluate.false_alarm_rate
    if isinstance(run, str | os.PathLike) and Path(run).suffix.lower() in TABLE_SUFFIXES:
        if Path(run).resolve().parent == out.resolve():
            raise CfiError(
                f"{run} is in the output folder and may be replaced. Give another --out."
            )
        if settings.evaluate.reencode:
            raise CfiError(
                f"{run} holds scores of the videos as they are. Leave out it or evaluate.reencode."
            )
        return read_scores(Path(run), dataset, threshold=settings.evaluate.csv_threshold)
    if dataset is None:
        raise CfiError("A detector needs videos to score. Give a labelled dataset after it.")
    if isinstance(run, str | os.PathLike):
        from cfi.train.runs import load_detector

        device, precision = settings.device, settings.precision
        return load_detector(run, device=device, precision=precision, false_alarm_rate=rate)
    if rate not in (None, run.false_alarm_rate):
        raise CfiError(f"{run.name} is already loaded. Give false_alarm_rate to load_detector.")
    return run


def distinct_names(names: Sequence[str]) -> list[str]:
    return [
        f"{name} ({index + 1})" if names.count(name) > 1 else name
        for index, name in enumerate(names)
    ]


def scores_files(names: Sequence[str]) -> list[str]:
    if len(names) == 1:
        return ["scores.csv"]
    words = ["-".join(re.findall(r"[A-Za-z0-9]+", name))[:60] for name in names]
    return [f"scores-{index + 1}-{word}.csv" for index, word in enumerate(words)]
