"""Every job that a team can share. Run alone or under torchrun: `team_jobs.py MADE OUT`."""

import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import cfi
from cfi.cli import main
from cfi.train.fitting import loop
from cfi.train.report import page
from support.jobs import TINY, settings

# With one real clip, a batch has fewer rows than three processes.
TRAININGS = {
    "default": ("shards", "loss.hsic=450", "loss.hsic_start=450", "train.mining=0.2"),
    "batch norm": ("shards", "readout=vpvp-layers", "train.frozen_epochs=0", "train.accumulate=2"),
    "few rows": ("shards", "train.reals=1", "train.frozen_epochs=0", "adaptation=full"),
    "stems": ("shards", "lora.blocks=1", "augment.enabled=false", "train.frozen_epochs=0"),
    "online": ("footage", "readout=vpvp", "train.frozen_epochs=0", "train.chunk=1"),
}
SWEEP = ("evaluate.robustness=true", "evaluate.robustness_videos=2", "evaluate.resamples=100")


def keep_first_gradient(out):
    """Adam would hide a gradient that is right but for a factor."""
    import torch
    from safetensors.torch import save_file

    clip = torch.nn.utils.clip_grad_norm_

    def keeping(parameters, limit):
        parameters = list(parameters)
        if os.environ.get("RANK", "0") == "0":
            found = {str(i): p.grad for i, p in enumerate(parameters) if p.grad is not None}
            save_file(found, out)
        torch.nn.utils.clip_grad_norm_ = clip
        return clip(parameters, limit)

    torch.nn.utils.clip_grad_norm_ = keeping


def stop_one_process_once():
    loss = loop.detection_loss

    def stopping(*arguments, **options):
        loop.detection_loss = loss
        if os.environ.get("RANK") == "1":
            signal.raise_signal(signal.SIGTERM)
        return loss(*arguments, **options)

    loop.detection_loss = stopping


if __name__ == "__main__":
    made, out = map(Path, sys.argv[1:])
    page.build_report = lambda *_, **__: {}
    with suppress(SystemExit):
        arguments = [made / "flawed", "--out", out / "shards", "--preset", "small", "--json"]
        main(["generate", *map(str, arguments), *TINY, "shards.videos_per_shard=2"])
    for name, (data, *overrides) in TRAININGS.items():
        keep_first_gradient(out / f"{name}.gradient")
        cfi.train_detector(made / data, out=out / name, settings=settings(*overrides))
    stop_one_process_once()
    for _ in range(2):
        with suppress(SystemExit):
            own = settings(*TRAININGS["default"][1:])
            cfi.train_detector(made / "shards", out=out / "stopped", settings=own, overwrite=True)
    cfi.evaluate(made / "run", made / "flawed", out=out / "report", settings=settings(*SWEEP))
    try:
        cfi.train_detector(made / "shards", out=out / "default", settings=settings())
    except cfi.CfiError as error:
        (out / f"refusal-{os.environ.get('RANK', 0)}").write_text(str(error))
