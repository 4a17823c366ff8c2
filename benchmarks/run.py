"""Times cfi against the plain way, side by side, and prints a Markdown table."""

import argparse
import os
import tempfile
from functools import partial
from pathlib import Path

import stages
import torch
from baseline import BACKBONE, VAE
from jobs import Bench
from race import HEADER, apart, peak

from cfi.base.devices import pick_device
from cfi.base.progress import console

STAGES = ("read", "fuse", "generate", "epoch", "ten", "evaluate", "predict")


def random_weights(folder: Path) -> None:
    """Both models at their real sizes, for a machine that cannot download them."""
    from diffusers import AutoencoderKL
    from transformers import Dinov2Config, Dinov2Model

    torch.manual_seed(0)
    AutoencoderKL(
        down_block_types=("DownEncoderBlock2D",) * 4,
        up_block_types=("UpDecoderBlock2D",) * 4,
        block_out_channels=(128, 256, 512, 512),
        layers_per_block=2,
    ).save_pretrained(folder / VAE)
    config = Dinov2Config(hidden_size=384, num_attention_heads=6, image_size=518)
    Dinov2Model(config).save_pretrained(folder / BACKBONE)
    os.environ["CFI_WEIGHTS"] = str(folder)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stages", nargs="*", help=f"by default all: {' '.join(STAGES)}")
    parser.add_argument("--device", default="auto")
    parser.add_argument("--random-weights", action="store_true", help=random_weights.__doc__)
    options = parser.parse_args()
    if unknown := set(options.stages) - set(STAGES):
        parser.error(f"there is no stage {min(unknown)}")
    device, console.quiet = pick_device(options.device), True
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        if options.random_weights:
            random_weights(folder / "weights")
        bench, threads = Bench(folder, device), torch.get_num_threads()
        print(f"{device}, {threads} threads, {peak(device) / 1e9:,.0f} GFLOP/s\n\n{HEADER}")
        for name in options.stages or STAGES:
            stage = getattr(bench, name, None) or partial(apart, stages.rows, name, folder, device)
            for line in stage():
                print(line, flush=True)
