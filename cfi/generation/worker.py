"""Making a share of a job's shards."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from cfi.base.devices import pick_device
from cfi.base.errors import VideoError
from cfi.base.parallel import prefetch
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.generation.counterfactuals import add_counterfactuals
from cfi.generation.plan import Part
from cfi.generation.samples import read_samples
from cfi.generation.videos import identify, sampling_for
from cfi.intervention import Intervention
from cfi.settings import Settings
from cfi.shards.datasets import Entry
from cfi.shards.store import Sample, write_shard
from cfi.shards.store.receipts import Receipt, receipt_names


def make_parts(parts: Sequence[Part], out: Path, settings: Settings) -> None:
    """Started again, it leaves alone the parts that have a receipt."""
    device, sampling = pick_device(settings.device), sampling_for(settings)
    intervention, done = Intervention(settings), receipt_names(out)
    parts = [part for part in parts if part.name not in done]

    def read(entry: Entry) -> list[Sample] | VideoError:
        try:
            return read_samples(identify(entry), sampling, settings.shards)
        except VideoError as error:
            return error

    entries = [entry for part in parts for entry in part.entries]
    videos = prefetch(read, entries, workers=settings.workers_on(device.type))
    with progress("Generating", len(entries)) as advance:
        for part in parts:
            skips, samples = Skips(), []
            for entry, found in zip(part.entries, islice(videos, len(part.entries)), strict=True):
                if isinstance(found, VideoError):
                    skips.add(entry.name, str(found))
                    advance()
                else:
                    samples += found
            paths = {entry.name: entry.path for entry in part.entries}
            failed = add_counterfactuals(samples, paths, intervention, device, advance)
            for file, reason in failed.items():
                skips.add(file, reason)
            kept = [sample for sample in samples if sample.record.file not in failed]
            shard = write_shard(out / part.name, kept) if kept else None
            Receipt(shard, skips.files).write(out, part.name)
