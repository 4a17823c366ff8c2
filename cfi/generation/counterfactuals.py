"""Adding counterfactual views to samples."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import replace

import torch

from cfi.base.files import portable
from cfi.base.pixels import to_uint8
from cfi.base.seeds import seed_for
from cfi.intervention import Intervention, Recipe
from cfi.models.autoencoders import AUTOENCODERS
from cfi.shards.store import ORIGINAL, Sample


def stored_name(vae: str) -> str:
    return vae if vae in AUTOENCODERS else portable(vae)


def add_counterfactuals(
    samples: Sequence[Sample],
    intervention: Intervention,
    device: torch.device,
    advance: Callable[[int], None],
) -> dict[str, str]:
    """Work VAE by VAE, so that each is loaded once. Returns the files that failed, and why."""
    settings = intervention.settings
    work: dict[str, list[tuple[Sample, int, Recipe]]] = defaultdict(list)
    for sample in samples:
        for index in range(0 if sample.record.label else settings.shards.counterfactuals):
            recipe = intervention.draw(seed_for(settings.seed, sample.record.key, index))
            work[recipe.vae].append((sample, index, recipe))
    # The videos count as done in step with the VAEs' work, which is nearly all there is.
    videos, total = len({sample.record.video for sample in samples}), sum(map(len, work.values()))
    done = shown = 0

    failed = {}
    step = 1 if device.type == "cpu" else settings.vae.batch_size  # a CPU gains nothing by batches
    for vae, jobs in sorted(work.items()):
        for batch in (jobs[i : i + step] for i in range(0, len(jobs), step)):
            made = intervention.make(
                torch.stack([sample.pixels() for sample, _, _ in batch]).to(device),
                [recipe for _, _, recipe in batch],
                [sample.record.caption for sample, _, _ in batch],
            )
            for (sample, index, recipe), fused, bare in zip(batch, *made, strict=True):
                file = sample.record.file
                if not fused.isfinite().all():
                    failed[file] = (
                        f"{stored_name(vae)} returned NaN; try precision=float32 in a new --out"
                    )
                view = replace(
                    sample.record.views[ORIGINAL],
                    role="reconstruction",
                    made_from=ORIGINAL,
                    vae=stored_name(vae),
                    seed=recipe.seed,
                )
                if settings.shards.reconstructions:
                    sample.add(f"rec{index}", view, to_uint8(bare).cpu())
                view = replace(
                    view,
                    role="counterfactual",
                    high_fraction=recipe.high_fraction,
                    blend=recipe.blend,
                )
                sample.add(f"cf{index}", view, to_uint8(fused).cpu())
            done += len(batch)
            advance(videos * done // total - shown)
            shown = videos * done // total
    advance(videos - shown)
    return failed
