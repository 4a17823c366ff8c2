"""The `generate` job."""

from collections.abc import Sequence
from pathlib import Path

from cfi.base.devices import pick_device
from cfi.base.errors import CfiError
from cfi.base.files import StrPath, claim_folder, plain
from cfi.base.places import as_place
from cfi.base.skips import Skips
from cfi.base.team import ALONE, join_team, refuse_team
from cfi.generation.counterfactuals import stored_name
from cfi.generation.plan import Part, finish, plan_parts
from cfi.generation.slurm import check_slurm, refuse_running_array, run_array
from cfi.generation.videos import sampling_for, training_entries
from cfi.generation.worker import make_parts
from cfi.intervention import Intervention
from cfi.presets import flatten, save_settings
from cfi.settings import Settings
from cfi.shards.datasets import Entry
from cfi.shards.store import MANIFEST, Manifest
from cfi.shards.store.manifest import Selection
from cfi.shards.store.strips import check_fits

_SHAPING = ("seed", "precision", "vae.weights", "fusion.", "faithful.", "shards.")


def generate_shards(
    videos: StrPath | Sequence[StrPath], *, out: StrPath, settings: Settings | None = None
) -> Manifest:
    """Store the clips of `videos`, and counterfactuals of the real ones, as a shard set.

    `out` is a folder, or the URL of one in object storage. Run again, it makes only what that
    lacks. Under torchrun, or with `slurm.tasks`, workers share the shards out.
    """
    settings, out = settings or Settings(), as_place(out)
    if on_slurm := bool(settings.slurm.tasks):
        refuse_team("generate slurm.tasks=N")
        check_slurm(settings)
    team = ALONE if on_slurm else join_team(pick_device(settings.device))
    if settings.faithful.enabled and settings.shards.reconstructions:
        raise CfiError(
            "In the faithful order codecs follow fusion, so a stored reconstruction could not be "
            "fused again. Set shards.reconstructions=false or faithful.enabled=false."
        )
    if settings.faithful.enabled and settings.shards.counterfactuals and not settings.clip.seconds:
        raise CfiError("The faithful order needs clip.seconds. Set it, or faithful.enabled=false.")
    sampling = sampling_for(settings)
    check_fits(sampling.frames, sampling.size)
    entries = team.once(lambda: training_entries(videos, settings))
    team.once(lambda: refuse_running_array(out))

    with team.leader_in(claim_folder(out, marker=MANIFEST)):
        begun, parts = team.once(lambda: _begin(entries, out, settings))
        if not on_slurm:
            team.gather(lambda: make_parts(team.share(parts), out, settings))
        elif parts:
            run_array(parts, out, settings)
        manifest = team.once(lambda: finish(begun, parts, out))

    named = set() if on_slurm else {e.name for part in team.share(parts) for e in part.entries}
    Skips().extend(each for each in manifest.skipped if each.file not in named)
    Skips(manifest.skipped).check(len(entries))
    return manifest


def _begin(entries: Sequence[Entry], out: Path, settings: Settings) -> tuple[Manifest, list[Part]]:
    shaping = {k: v for k, v in flatten(plain(settings)) if k.startswith(_SHAPING)}
    shaping["vae.pool"] = [stored_name(name) for name in settings.vae.pool]
    manifest = Manifest(sampling=sampling_for(settings), settings=shaping, vaes={})
    data = settings.data
    manifest.selection = Selection(data.split or "train", data.fraction, data.exclude)
    if settings.shards.counterfactuals and not all(entry.label for entry in entries):
        manifest.vaes = {stored_name(k): v for k, v in Intervention(settings).locate().items()}
    parts = plan_parts(entries, manifest, out, per_shard=settings.shards.videos_per_shard)
    save_settings(settings, out)
    return manifest, parts
