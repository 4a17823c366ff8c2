"""The `train` job."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch

from cfi.base.devices import pick_device, pick_dtype
from cfi.base.errors import CfiError
from cfi.base.files import StrPath, plain, portable, write_json
from cfi.base.progress import note
from cfi.base.seeds import digest, seed_for
from cfi.base.team import join_team
from cfi.models.adaptation import adapt, save_adaptation
from cfi.models.backbones import BACKBONES, load_backbone
from cfi.models.detector import Detector
from cfi.presets import flatten, save_settings
from cfi.settings import Settings
from cfi.settings.clips import ClipSettings
from cfi.shards.video import Sampling
from cfi.train.data import open_source
from cfi.train.data.source import Source
from cfi.train.data.splits import Split, make_folds
from cfi.train.features import FeatureCache
from cfi.train.fitting.checkpoint import CHECKPOINT, Checkpoints, Epoch, Position
from cfi.train.fitting.feed import Feed
from cfi.train.fitting.loop import Fit, Log
from cfi.train.fitting.probing import probe_sample
from cfi.train.runs.calibration import DEFAULT_RATE, Calibration, check_rate, reals_needed
from cfi.train.runs.folder import HISTORY, claim_run, clear_run, write_run
from cfi.train.runs.record import Model, Run, Training, TrainingClip

_FREE_TO_CHANGE = (
    *("device", "workers", "train.tracker", "evaluate.", "grid.", "slurm."),
    *("train.cache_gb", "train.chunk", "vae.batch_size", "vae.memory_gb"),  # to fit the memory
)


def train_detector(
    data: StrPath | Sequence[StrPath],
    *,
    out: StrPath,
    settings: Settings | None = None,
    overwrite: bool = False,
    cache: FeatureCache | None = None,
) -> Run:
    """Train on shard sets, or on videos with counterfactuals made online, and store the run.

    Run again after it was stopped, it goes on from its last checkpoint. Under torchrun the
    processes share out each batch, and find the gradient that one process would.
    """
    settings, out = settings or Settings(), Path(out)
    device = pick_device(settings.device)
    team = join_team(device)
    with team.leader_in(claim_run(out, overwrite=overwrite)):
        workers = settings.workers_on(device.type)
        source = open_source(data, settings, workers=workers, team=team)
        splits = _splits_to_fit(source, settings)
        clip_keys = digest([item.key for item in source.items])
        checkpoints = Checkpoints(out, shaping_settings(settings) | {"data": clip_keys}, team)
        checkpoints.restore(or_discard=overwrite)
        cache = cache or FeatureCache(settings.train.cache_gb)

        state = checkpoints.state
        with checkpoints.deferring_signals(), _tracking(settings, out) as log:
            for split in splits[len(state.folds) :]:
                if len(splits) > 1:
                    note(f"Fold {len(state.folds) + 1} of {len(splits)}:")
                detector = _new_detector(settings, source.sampling, device)
                if team.size > 1 and not detector.backbone.has_tokens:
                    raise CfiError(
                        f"{settings.backbone} has batch norms, which must see the whole batch. "
                        "Train it without torchrun."
                    )
                feed = Feed(detector, device, source.intervention, cache, workers, team)
                best, found, unseen = Fit(feed, source, split, settings, log, checkpoints).run()
                history, state.position = state.position.history, Position()
                state.folds.append(unseen)
            if not found.qualifies(settings.train):
                note("No epoch reached train.min_class_accuracy, so the best of the rest is kept.")

            run = Run(
                model=_model(settings, source.sampling, detector),
                training=_training(source, settings, best, found.auc),
                calibration=Calibration.fit(
                    [logit for fold in state.folds for logit in fold.reals],
                    [logit for fold in state.folds for logit in fold.fakes + fold.twinned],
                    rate=settings.score.false_alarm_rate,
                    origin="validation" if len(splits) == 1 and unseen is found else "out-of-fold",
                ),
            )
            team.once(lambda: _store(out, run, detector, source, settings, history))
    return run


def _store(
    out: Path,
    run: Run,
    detector: Detector,
    source: Source,
    settings: Settings,
    history: list[Epoch],
) -> None:
    clips = [TrainingClip(i.name, i.label, i.source, i.fingerprint) for i in source.items]
    clear_run(out)
    save_adaptation(detector.backbone, out)
    save_settings(replace(settings, clip=ClipSettings(**vars(source.sampling))), out)
    write_json(out / HISTORY, history)
    write_run(out, run, detector.classifier.state_dict(), list(dict.fromkeys(clips)))
    (out / CHECKPOINT).unlink(missing_ok=True)


def shaping_settings(settings: Settings) -> dict[str, object]:
    """By dotted name, the settings that decide what a run becomes."""
    return {k: v for k, v in flatten(plain(settings)) if not k.startswith(_FREE_TO_CHANGE)}


def _splits_to_fit(source: Source, settings: Settings) -> list[Split]:
    """The detector's own split, last. Before it come as many more as its threshold needs."""
    folds = make_folds(source.items, share=settings.data.validation, seed=settings.seed)
    rate, chosen = settings.score.false_alarm_rate, [next(folds)]
    reals = chosen[0].held_out_reals
    if settings.readout == "vpvp-neurons":  # a probe scores all its videos out of fold
        items = chosen[0].train + chosen[0].validation
        reals = len({i.video for i in probe_sample(items, settings.probe.windows) if not i.label})
        if rate and reals < reals_needed(rate) <= len({i.video for i in items if not i.label}):
            raise CfiError(
                f"A false-alarm rate of {rate:g} needs {reals_needed(rate)} real videos, and "
                f"probe.windows lets in {reals}. Raise it, or run `cfi calibrate` after training."
            )
    elif settings.score.out_of_fold:
        while reals < reals_needed(rate or DEFAULT_RATE) and (fold := next(folds, None)):
            chosen.append(fold)
            reals += fold.held_out_reals
    if rate:
        check_rate(rate, reals)
    if len(chosen) > 1:
        note(
            f"Validation holds only {chosen[0].held_out_reals} real videos, so the threshold comes "
            f"from {len(chosen)} folds, each trained on its own."
        )
    return chosen[::-1]


@contextmanager
def _tracking(settings: Settings, out: Path) -> Iterator[Log]:
    if not (tracker := settings.train.tracker):
        yield lambda *_: None
        return
    from accelerate import Accelerator

    accelerator = Accelerator(log_with=tracker, project_dir=out)
    if not accelerator.log_with:
        raise CfiError(f"train.tracker needs {tracker}. Run `pip install {tracker}`.")
    accelerator.init_trackers("cfi")
    try:
        yield accelerator.log
    finally:
        for each in accelerator.trackers:  # `end_training` would also close the process group
            each.finish()


def _new_detector(settings: Settings, sampling: Sampling, device: torch.device) -> Detector:
    torch.manual_seed(seed_for(settings.seed))
    backbone = load_backbone(settings.backbone, frames=sampling.frames, size=sampling.size)
    adapt(backbone, settings.adaptation, **vars(settings.lora))
    detector = Detector(
        backbone,
        readout=settings.readout,
        head=settings.head,
        dtype=pick_dtype(settings.precision, device),
        chunk=settings.train.chunk,
        vote=settings.probe.vote,
    )
    return detector.to(device)


def _model(settings: Settings, sampling: Sampling, detector: Detector) -> Model:
    name = settings.backbone
    return Model(
        backbone=name if name in BACKBONES else portable(name),
        revision=detector.backbone.revision,
        adaptation=settings.adaptation,
        readout=settings.readout,
        head=settings.head,
        sampling=sampling,
        max_windows=settings.score.max_windows,
    )


def _training(source: Source, settings: Settings, best: Epoch, auc: float | None) -> Training:
    videos = sorted({item.video: (item.label, item.source) for item in source.items}.values())
    return Training(
        real_sources=dict(Counter(name for label, name in videos if not label)),
        generators=dict(Counter(name for label, name in videos if label)),
        vaes=source.vaes if settings.train.counterfactuals else [],
        best_epoch=f"{best.stage}, epoch {best.epoch}",
        validation_auc=auc,
    )
