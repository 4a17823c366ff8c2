"""The `inspect` job."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cfi.base.errors import CfiError, VideoError
from cfi.base.files import StrPath, plain, read_json
from cfi.base.places import as_place, is_url
from cfi.settings import Settings
from cfi.shards.datasets import Dataset, find_videos
from cfi.shards.store import ShardSet, is_shard_set
from cfi.shards.video import count_frames, probe
from cfi.train.inspection.sheet import draw_sheet
from cfi.train.runs.card import counted, describe_run, describe_sampling
from cfi.train.runs.folder import MARKER, RUN, read_clips, read_run
from cfi.train.runs.record import TrainingClip

if TYPE_CHECKING:
    from cfi.train.audit import Audit

_SKIPS_NAMED = 10


@dataclass(frozen=True)
class Summary:
    kind: str
    facts: dict[str, str]  # for people
    data: dict[str, Any]  # for programs
    audit: "Audit | None" = None


def inspect(
    path: StrPath,
    *,
    draw: StrPath | None = None,
    audit: bool = True,
    against: StrPath | None = None,
    settings: Settings | None = None,
) -> Summary:
    """Describe a video, a dataset, a shard set, a run or a report.

    `draw` names a picture to make of a shard set. A dataset is audited for shortcuts and
    duplicates, also `against` the clips of a run or a shard set.
    """
    path, settings = as_place(path), settings or Settings()
    if is_shard_set(path):
        return _shard_set(ShardSet(path), draw)
    if is_url(path):
        raise CfiError("Only a shard set is read from a URL. Download videos and runs first.")
    if draw:
        raise CfiError(f"--draw shows a shard set, and {path} is none. Run `cfi generate` first.")
    if (path / RUN).exists() or (path / MARKER).exists():
        run = read_run(path)
        return Summary("run", describe_run(run), plain(run))
    if (path / "report.html").exists():
        return _report(path)
    data = settings.data
    dataset = find_videos(
        path, split=data.split or "all", fraction=data.fraction, seed=settings.seed
    )
    if len(dataset.entries) == 1 and dataset.entries[0].path.resolve() == path.resolve():
        return _video(path)
    return _dataset(dataset, settings, audit=audit, against=against)


def _video(path: Path) -> Summary:
    try:
        info, frames = probe(path), count_frames(path)
    except VideoError as error:
        raise CfiError(f"Cannot read {path}: {error}. Check that it plays.") from error
    rate = f", {info.bit_rate / 1000:,.0f} kbit/s" if info.bit_rate else ""
    facts = {
        "Size": f"{info.width}x{info.height}",
        "Length": f"{info.duration:.2f} s, {frames} frames, {info.fps:.2f} a second",
        "Codec": f"{info.codec}{rate}",
    }
    return Summary("video", facts, plain(info) | {"frames": frames})


def _dataset(
    dataset: Dataset, settings: Settings, *, audit: bool, against: StrPath | None
) -> Summary:
    from cfi.train.audit import audit_dataset

    reals, generated = (
        dict(Counter(entry.source for entry in dataset.entries if entry.label == label))
        for label in (0, 1)
    )
    facts = {"Layout": dataset.layout, "Videos": str(len(dataset.entries))}
    if dataset.labelled:
        facts |= {"Real": counted(reals), "Generated": counted(generated)}
    if dataset.protocol:
        facts["Protocol"] = dataset.protocol.note
    found = None
    if audit:
        found = audit_dataset(
            dataset,
            training=_training_clips(as_place(against)) if against else None,
            most=settings.evaluate.audit_videos,
            seed=settings.seed,
            workers=settings.workers,
        )
    data = {
        "layout": dataset.layout,
        "labelled": dataset.labelled,
        "videos": len(dataset.entries),
        "real_sources": reals,
        "generators": generated,
        "audit": plain(found),
    }
    return Summary("dataset", facts, data, found)


def _training_clips(path: Path) -> list[TrainingClip]:
    if not is_shard_set(path):
        read_run(path)
        return read_clips(path)
    records = (sample.record for sample in ShardSet(path))
    return [TrainingClip(r.file, r.label, r.source, r.fingerprint) for r in records]


def _shard_set(shards: ShardSet, draw: StrPath | None) -> Summary:
    manifest = shards.manifest
    counts = manifest.counts
    faults = {s.name: fault for s in manifest.shards if (fault := s.fault(shards.folder))}
    problems = [f"{name} is {fault}" for name, fault in faults.items()]
    problems += [] if manifest.complete else ["unfinished"]
    skipped = [f"{each.file}: {each.reason}" for each in manifest.skipped[:_SKIPS_NAMED]]
    megabytes = sum(shard.size for shard in manifest.shards) / 1e6
    facts = {
        "Shards": f"{len(manifest.shards)} ({megabytes:,.1f} MB)",
        "State": f"{', '.join(problems)}; run `cfi generate` again" if problems else "complete",
        "Clips": describe_sampling(manifest.sampling),
        "Videos": counted(counts["sources"]),
        "Views": counted(counts["views"]),
        "VAEs": ", ".join(manifest.vaes) or "none",
        "Skipped": "\n".join([str(len(manifest.skipped)), *skipped]),
    }
    if draw:
        for shard in manifest.shards:
            if shard.name in faults:
                shards.verify(shard)
        draw_sheet(shards, Path(draw))
        facts["Picture"] = str(draw)
    data = plain(manifest) | {"counts": counts, "shards": len(manifest.shards), "faults": faults}
    return Summary("shard set", facts, data)


def _report(folder: Path) -> Summary:
    metrics = read_json(folder / "metrics.json", dict[str, Any])
    return Summary("report", {"Page": str(folder / "report.html")}, metrics)
