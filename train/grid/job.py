"""The `grid` job."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from cfi.base.errors import CfiError
from cfi.base.files import StrPath, as_paths, claim_folder, plain, read_json, write_json
from cfi.base.progress import note
from cfi.base.seeds import digest
from cfi.presets import save_settings
from cfi.settings import Settings
from cfi.shards.datasets import Dataset, find_videos
from cfi.shards.store import ShardSet, is_shard_set
from cfi.train.evaluation import Figures, measure, score_videos, write_scores
from cfi.train.evaluation.scoring import check_labelled
from cfi.train.features import FeatureCache
from cfi.train.fitting.job import shaping_settings, train_detector
from cfi.train.grid.tables import GridRow, write_tables
from cfi.train.grid.variants import variants_of
from cfi.train.runs import load_detector
from cfi.train.runs.folder import RUN

_PLAN = "grid.json"


def run_grid(
    data: StrPath | Sequence[StrPath],
    tests: StrPath | Sequence[StrPath],
    *,
    out: StrPath,
    settings: Settings | None = None,
) -> list[GridRow]:
    """Train every variant with every seed on `data`, and measure it on each of `tests`.

    Run again, it does only what `out` lacks, so seeds, variants and tests can be added.
    """
    settings, out = settings or Settings(), Path(out)
    variants, seeds = variants_of(settings), settings.grid.seeds
    datasets = {path: find_videos(path, split="test") for path in as_paths(tests)}
    for dataset in datasets.values():
        check_labelled(dataset)
    runs = {
        (name, seed): replace(own, seed=seed) for seed in seeds for name, own in variants.items()
    }
    caches = _Caches(settings.train.cache_gb)

    with claim_folder(out, marker=_PLAN):
        folders = _plan(out, runs, _describe_data(as_paths(data)))
        save_settings(settings, out)
        for seed in seeds:
            own = {folders[name, seed]: runs[name, seed] for name in variants}
            for folder, each in own.items():
                if not (folder / RUN).exists():
                    note(f"Training {folder.relative_to(out).as_posix()}")
                    train_detector(data, out=folder, settings=each, cache=caches.of(each))
            for dataset in datasets.values():
                _score(own, dataset, caches)
        short = len({path.resolve().name for path in datasets}) == len(datasets)
        rows = [
            GridRow.of(
                path.resolve().name if short else f"{number}: {path.name}",
                name,
                {s: read_json(_figures_file(folders[name, s], dataset), Figures) for s in seeds},
            )
            for number, (path, dataset) in enumerate(datasets.items(), 1)
            for name in variants
        ]
        write_tables(out, rows)
    return rows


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


def _plan(
    out: Path, runs: dict[tuple[str, int], Settings], data: str
) -> dict[tuple[str, int], Path]:
    """A folder for each run. Variants that come to the same settings share one."""
    known = read_json(out / _PLAN, dict[str, dict[str, object]]) if (out / _PLAN).exists() else {}
    known = {name: job for name, job in known.items() if (out / name).exists()}
    folders, planned = {}, set()
    for (variant, seed), settings in runs.items():
        job = shaping_settings(settings) | {"data": data}
        name = next((name for name, other in known.items() if other == job), None)
        if name is None:
            stem = re.sub(r"\W+", "-", variant).strip("-").lower()
            name = f"{stem}/seed-{seed}"
            if not stem or name in planned:
                name = f"{stem}-{digest(variant)[:6]}/seed-{seed}"
            if name in known:
                changed = ", ".join(key for key in job if known[name].get(key) != job[key])
                raise CfiError(f"{out / name} was trained with other {changed}. Use a new --out.")
            known[name] = job
        planned.add(name)
        folders[variant, seed] = out / name
    write_json(out / _PLAN, known)
    return folders


def _figures_file(folder: Path, dataset: Dataset) -> Path:
    return folder / f"figures-{_describe_videos(dataset)[:8]}.json"


def _score(runs: dict[Path, Settings], dataset: Dataset, caches: _Caches) -> None:
    """All the runs of one seed together, so that each video is decoded once."""
    todo = {_figures_file(folder, dataset): own for folder, own in runs.items()}
    todo = {file: own for file, own in todo.items() if not file.exists()}
    scorers = []
    for file, own in todo.items():
        scorers.append(load_detector(file.parent, device=own.device, precision=own.precision))
        if own.adaptation == "frozen" and scorers[-1].detector.pretrained:
            scorers[-1].cache = caches.of(own)
    if scorers:
        tables = score_videos(scorers, dataset, workers=next(iter(todo.values())).workers)
        for file, table in zip(todo, tables, strict=True):
            write_scores(file.with_name(f"{file.stem.replace('figures', 'scores')}.csv"), table)
            # As in the papers, accuracy and F1 are at a logit of 0, before any calibration.
            figures = measure(replace(table, threshold=table.midpoint))
            write_json(file, replace(figures, false_alarm_rate=measure(table).false_alarm_rate))
