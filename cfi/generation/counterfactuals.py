"""Adding counterfactual views to samples."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from cfi.base.errors import VideoError
from cfi.base.files import portable
from cfi.base.parallel import prefetch
from cfi.base.pixels import to_uint8
from cfi.base.seeds import seed_for
from cfi.generation.faithful import as_generated, as_posted, draw_chain
from cfi.intervention import Intervention, Recipe
from cfi.models.autoencoders import AUTOENCODERS
from cfi.settings import Settings
from cfi.shards.store import ORIGINAL, Sample
from cfi.shards.video import Footage


@dataclass
class _Job:
    """One counterfactual, filled in as it passes the three stages."""

    sample: Sample
    index: int
    recipe: Recipe
    footage: Footage | None = None  # in the faithful order
    real: Tensor | None = None
    made: tuple[Tensor, Tensor] | None = None  # the counterfactual and the reconstruction
    failure: str | None = None


def stored_name(vae: str) -> str:
    return vae if vae in AUTOENCODERS else portable(vae)


def add_counterfactuals(
    samples: Sequence[Sample],
    paths: Mapping[str, Path],
    intervention: Intervention,
    device: torch.device,
    advance: Callable[[int], None],
) -> dict[str, str]:
    """Returns the files that failed, and why. `paths` are the files, by name.

    Beside a GPU, threads prepare the next clips and compress the last ones while the VAE works.
    """
    settings = intervention.settings
    workers = settings.workers_on(device.type)
    # A CPU gains nothing by batches, and in the faithful order clips differ in shape.
    size = 1 if device.type == "cpu" or settings.faithful.enabled else settings.vae.batch_size
    batches = list(_plan(samples, intervention, size))
    videos, total = len({sample.record.video for sample in samples}), sum(map(len, batches))

    loaded = prefetch(
        lambda jobs: [_load(j, paths, settings) for j in jobs], batches, workers=workers
    )
    made = (job for jobs in loaded for job in _make(jobs, intervention, device))
    failed, shown = {}, 0
    packed = prefetch(lambda job: _pack(job, settings), made, workers=workers)
    for done, (job, views) in enumerate(packed, 1):
        job.sample.record.views.update(views.record.views)
        job.sample.strips.update(views.strips)
        if job.failure:
            failed[job.sample.record.file] = job.failure
        # The videos count as done in step with the VAEs' work, which is nearly all there is.
        advance(videos * done // total - shown)
        shown = videos * done // total
    advance(videos - shown)
    return failed


def _plan(samples: Sequence[Sample], intervention: Intervention, size: int) -> Iterator[list[_Job]]:
    """Batches, VAE by VAE, so that each is loaded once."""
    settings, work = intervention.settings, defaultdict(list)
    for sample in samples:
        for index in range(0 if sample.record.label else settings.shards.counterfactuals):
            recipe = intervention.draw(seed_for(settings.seed, sample.record.key, index))
            work[recipe.vae].append(_Job(sample, index, recipe))
    for _, jobs in sorted(work.items()):
        yield from (jobs[i : i + size] for i in range(0, len(jobs), size))


def _load(job: _Job, paths: Mapping[str, Path], settings: Settings) -> _Job:
    """A copy, so that the plan holds no pixels."""
    if not settings.faithful.enabled:
        return replace(job, real=job.sample.pixels())
    record = job.sample.record
    try:
        footage = as_generated(paths[record.file], record.window, settings, job.recipe.seed)
    except VideoError as error:
        return replace(job, failure=str(error))
    return replace(job, footage=footage, real=footage.pixels)


def _make(jobs: list[_Job], intervention: Intervention, device: torch.device) -> list[_Job]:
    if not (clips := [job.real for job in jobs if job.real is not None]):
        return jobs
    fused, bare = intervention.make(
        torch.stack(clips).to(device),
        [job.recipe for job in jobs],
        [job.sample.record.caption for job in jobs],
    )
    sound = fused.isfinite().flatten(1).all(dim=1).tolist()
    for job, finite, *made in zip(
        jobs, sound, to_uint8(fused).cpu(), to_uint8(bare).cpu(), strict=True
    ):
        job.made = made[0], made[1]
        if not finite:
            name = stored_name(job.recipe.vae)
            job.failure = f"{name} returned NaN; try precision=float32 in a new --out"
    return jobs


def _pack(job: _Job, settings: Settings) -> tuple[_Job, Sample]:
    """The new views, compressed, in a sample of their own: threads must not set their order."""
    new = Sample(replace(job.sample.record, views={}), {})
    if job.failure or job.made is None or job.real is None:
        return job, new
    (fused, bare), recipe = job.made, job.recipe
    view = replace(job.sample.record.views[ORIGINAL], made_from=ORIGINAL, seed=recipe.seed)
    if job.footage:
        chain, twin = draw_chain(settings, recipe.seed), f"twin{job.index}"
        view = replace(view, codec_steps=chain.steps)
        new.add(twin, view, as_posted(job.footage, job.real, chain, settings))
        view, fused = replace(view, made_from=twin), as_posted(job.footage, fused, chain, settings)
    view = replace(view, role="reconstruction", vae=stored_name(recipe.vae))
    if settings.shards.reconstructions:
        new.add(f"rec{job.index}", view, bare)
    view = replace(
        view, role="counterfactual", high_fraction=recipe.high_fraction, blend=recipe.blend
    )
    new.add(f"cf{job.index}", view, fused)
    return job, new
