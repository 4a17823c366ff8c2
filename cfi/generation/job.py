"""The `generate` job."""

from collections.abc import Sequence
from itertools import count, islice
from pathlib import Path

from cfi.base.devices import pick_device
from cfi.base.files import StrPath, claim_folder, plain
from cfi.base.parallel import prefetch
from cfi.base.progress import progress
from cfi.base.skips import Skips
from cfi.generation.counterfactuals import add_counterfactuals, stored_name
from cfi.generation.resume import adopt_shards, pending
from cfi.generation.samples import read_samples
from cfi.generation.videos import Video, identify, sampling_for, training_entries
from cfi.intervention import Intervention
from cfi.presets import flatten, save_settings
from cfi.settings import Settings
from cfi.shards.store import MANIFEST, Manifest, Sample, write_shard
from cfi.shards.store.manifest import Selection
from cfi.shards.store.strips import check_fits

_SHAPING = ("seed", "precision", "vae.weights", "fusion.", "shards.")


def generate_shards(
    videos: StrPath | Sequence[StrPath], *, out: StrPath, settings: Settings | None = None
) -> Manifest:
    """Store the clips of `videos`, and counterfactuals of the real ones, as a shard set.

    Run again, it makes only what `out` lacks.
    """
    settings, out = settings or Settings(), Path(out)
    device = pick_device(settings.device)
    entries = training_entries(videos, settings)
    sampling = sampling_for(settings)
    check_fits(sampling.frames, sampling.size)
    intervention = Intervention(settings)
    needs_vaes = settings.shards.counterfactuals and not all(entry.label for entry in entries)

    with claim_folder(out, marker=MANIFEST):
        shaping = {k: v for k, v in flatten(plain(settings)) if k.startswith(_SHAPING)}
        shaping["vae.pool"] = [stored_name(name) for name in settings.vae.pool]
        manifest = Manifest(sampling=sampling, settings=shaping, vaes={})
        data = settings.data
        manifest.selection = Selection(data.split or "train", data.fraction, data.exclude)
        if needs_vaes:
            manifest.vaes = {stored_name(name): v for name, v in intervention.locate().items()}
        adopt_shards(manifest, out)
        skips, found = Skips(manifest.skipped), []
        for entry in entries:
            with skips.catching(entry.name):
                found.append(identify(entry))
        todo = pending(found, manifest, out)
        manifest.write(out)
        save_settings(settings, out)

        taken = {shard.name for shard in manifest.shards}
        names = (name for i in count() if (name := f"shard-{i:06d}.tar") not in taken)
        with progress("Generating", len(todo)) as advance:

            def read(video: Video) -> list[Sample] | None:
                with skips.catching(video.entry.name):
                    return read_samples(video, sampling, windows=settings.shards.windows)
                advance()
                return None

            readable = filter(None, prefetch(read, todo, workers=settings.workers_on(device.type)))
            while batch := list(islice(readable, settings.shards.videos_per_shard)):
                samples = [sample for windows in batch for sample in windows]
                failed = add_counterfactuals(samples, intervention, device, advance)
                for file, reason in failed.items():
                    skips.add(file, reason)
                if kept := [sample for sample in samples if sample.record.file not in failed]:
                    manifest.shards.append(write_shard(out / next(names), kept))
                    manifest.write(out)

        manifest.shards.sort(key=lambda shard: shard.name)
        manifest.skipped.sort(key=lambda skipped: skipped.file)
        manifest.complete = True
        manifest.write(out)
    skips.check(len(entries))
    return manifest
