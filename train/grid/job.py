"""The `grid` job."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.files import StrPath, as_paths, claim_folder, plain, read_json, write_json
from cfi.base.progress import note
from cfi.base.seeds import digest
from cfi.base.team import refuse_team
from cfi.presets import override, save_settings
from cfi.settings import Settings
from cfi.shards.datasets import Dataset, find_videos
from cfi.shards.store import ShardSet, is_shard_set
from cfi.train.data import open_source
from cfi.train.data.source import Source
from cfi.train.evaluation import measure, score_videos, write_scores
from cfi.train.evaluation.scoring import check_labelled
from cfi.train.evaluation.table import ScoreTable
from cfi.train.features import FeatureCache
from cfi.train.fitting.job import shaping_settings, train_detector
from cfi.train.grid.leaving import score_left_out, source_folds, without
from cfi.train.grid.tables import GridRow, Measured, write_tables
from cfi.train.grid.variants import variants_of
from cfi.train.runs import Scorer, load_detector
from cfi.train.runs.folder import RUN

_PLAN = "grid.json"
_LEFT_OUT = "figures-left-out.json"

_Key = tuple[str, int, tuple[str, ...]]  # a variant, a seed, and the sources left out


def run_grid(
    data: StrPath | Sequence[StrPath],
    tests: StrPath | Sequence[StrPath] | None = None,
    *,
    out: StrPath,
    settings: Settings | None = None,
) -> list[GridRow]:
    """Train every variant with every seed on `data`, and measure it on each of `tests`.

    With no `tests`, it is measured on the sources of `data`, left out in turn. Run again, it does
    only what `out` lacks, so seeds, variants and tests can be added.
    """
    refuse_team("grid")
    settings, out = settings or Settings(), Path(out)
    variants, seeds = variants_of(settings), settings.grid.seeds
    datasets = {path: find_videos(path, split="test") for path in as_paths(tests)} if tests else {}
    for dataset in datasets.values():
        check_labelled(dataset)
    caches = _Caches(settings.train.cache_gb)

    with claim_folder(out, marker=_PLAN):
        sources = _Sources(data)
        folds = [()] if tests else source_folds(sources.of(settings))
        runs = {
            (name, seed, fold): without(replace(own, seed=seed), fold)
            for seed in seeds
            for fold in folds
            for name, own in variants.items()
        }
        folders = _plan(out, runs, _describe_data(as_paths(data, urls=True)))
        save_settings(settings, out)
        for key, own in runs.items():
            if not (folders[key] / RUN).exists():
                note(f"Training {folders[key].relative_to(out).as_posix()}")
                train_detector(data, out=folders[key], settings=own, cache=caches.of(own))
            if not tests and not (file := folders[key] / _LEFT_OUT).exists():
                scorer = _load(folders[key], own, caches)
                _keep(
                    file,
                    score_left_out(scorer, sources.of(replace(own, data=settings.data)), key[2]),
                )
            if key[0] == [*variants][-1]:
                together = {folders[k]: runs[k] for k in runs if k[1:] == key[1:]}
                for dataset in datasets.values():
                    _score(together, dataset, caches)

        def row(test: str, name: str, file: str) -> GridRow:
            files = {s: [folders[name, s, fold] / file for fold in folds] for s in seeds}
            found = {s: [read_json(each, Measured) for each in own] for s, own in files.items()}
            return GridRow.of(test, name, found)

        short = len({path.resolve().name for path in datasets}) == len(datasets)
        files = {
            path.resolve().name if short else f"{number}: {path.name}": _figures_file(dataset)
            for number, (path, dataset) in enumerate(datasets.items(), 1)
        } or {"sources left out": _LEFT_OUT}
        rows = [row(test, name, file) for test, file in files.items() for name in variants]
        write_tables(out, rows)
    return rows


class _Sources:
    """The data, opened once for all the variants that see it alike."""

    def __init__(self, data: StrPath | Sequence[StrPath]) -> None:
        self._data = data
        self._held: dict[str, Source] = {}

    def of(self, settings: Settings) -> Source:
        key = digest(settings.backbone, plain([settings.clip, settings.data]))
        if key not in self._held:
            scoring = override(settings, ["train.counterfactuals=false"])
            self._held[key] = open_source(self._data, scoring, workers=settings.workers or 0)
        return self._held[key]


class _Caches:
    """Runs with the same backbone and clips share its frozen features."""

    def __init__(self, gigabytes: float) -> None:
        self._gigabytes = gigabytes
        self._held: dict[str, FeatureCache] = {}

    def of(self, settings: Settings) -> FeatureCache:
        key = digest(settings.backbone, settings.precision, settings.device, plain(settings.clip))
        if key not in self._held:
            self._held = {key: FeatureCache(self._gigabytes)}
        return self._held[key]


def _describe_data(paths: list[Path]) -> str:
    if all(map(is_shard_set, paths)):
        return digest([shard.sha256 for path in paths for shard in ShardSet(path).manifest.shards])
    return _describe_videos(find_videos(paths, labels=False))


def _describe_videos(dataset: Dataset) -> str:
    return digest(
        [
            (e.name, e.label, e.source, e.path.is_file() and e.path.stat().st_size)
            for e in dataset.entries
        ]
    )


def _plan(out: Path, runs: dict[_Key, Settings], data: str) -> dict[_Key, Path]:
    """A folder for each run. Variants that come to the same settings share one."""
    known = read_json(out / _PLAN, dict[str, dict[str, object]]) if (out / _PLAN).exists() else {}
    known = {name: job for name, job in known.items() if (out / name).exists()}
    folders, planned = {}, set()
    folds = list(dict.fromkeys(fold for _, _, fold in runs))
    for (variant, seed, fold), settings in runs.items():
        job = shaping_settings(settings) | {"data": data}
        name = next((name for name, other in known.items() if other == job), None)
        if name is None:
            stem = re.sub(r"\W+", "-", variant).strip("-").lower()
            run = f"seed-{seed}-fold-{folds.index(fold) + 1}" if fold else f"seed-{seed}"
            name = f"{stem}/{run}"
            if not stem or name in planned:
                name = f"{stem}-{digest(variant)[:6]}/{run}"
            if name in known:
                changed = ", ".join(key for key in job if known[name].get(key) != job[key])
                raise CfiError(f"{out / name} was trained with other {changed}. Use a new --out.")
            known[name] = job
        planned.add(name)
        folders[variant, seed, fold] = out / name
    write_json(out / _PLAN, known)
    return folders


def _figures_file(dataset: Dataset) -> str:
    return f"figures-{_describe_videos(dataset)[:8]}.json"


def _score(runs: dict[Path, Settings], dataset: Dataset, caches: _Caches) -> None:
    """All the runs of one seed together, so that each video is decoded once."""
    name = _figures_file(dataset)
    if todo := {folder: own for folder, own in runs.items() if not (folder / name).exists()}:
        scorers = [_load(folder, own, caches) for folder, own in todo.items()]
        tables = score_videos(scorers, dataset, workers=next(iter(todo.values())).workers)
        for folder, table in zip(todo, tables, strict=True):
            _keep(folder / name, table)


def _load(folder: Path, settings: Settings, caches: _Caches) -> Scorer:
    scorer = load_detector(folder, device=settings.device, precision=settings.precision)
    if settings.adaptation == "frozen" and scorer.detector.pretrained:
        scorer.cache = caches.of(settings)
    return scorer


def _keep(file: Path, table: ScoreTable) -> None:
    write_scores(file.with_name(f"{file.stem.replace('figures', 'scores')}.csv"), table)
    write_json(file, Measured(measure(replace(table, threshold=table.midpoint)), measure(table)))
