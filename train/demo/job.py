"""The `demo` job."""

import random
from pathlib import Path

from cfi.base.devices import pick_device
from cfi.base.files import StrPath, claim_folder, write_text
from cfi.base.progress import note, progress
from cfi.base.team import refuse_team
from cfi.generation import generate_shards
from cfi.intervention import Intervention
from cfi.presets import load_settings, override
from cfi.settings import Settings
from cfi.shards.tables import write_table
from cfi.shards.video import write_video
from cfi.train.demo.footage import SAMPLING, SCENES, cut_clip, source_of
from cfi.train.evaluation import Evaluation, evaluate
from cfi.train.fitting import train_detector
from cfi.train.inspection import inspect

CAVEAT = """\
What this shows: all three steps run on this machine with real weights, and how well a detector
learns the traces of one VAE from a few dozen small clips.
What it does not show: that it detects AI-generated video. The "generated" clips are real ones sent
through the VAE that training used, and most clips are pans over photographs. Do not use this
detector. For a real figure, train on your own footage and evaluate on generators it has not seen.
"""
_CLIPS = {"train": (4, 1), "test": (3, 3)}  # real and stand-in generated clips of each scene
_OVERRIDES = (
    f"clip.frames={SAMPLING.frames}",
    f"clip.size={SAMPLING.size}",
    "augment.enabled=false",  # so few and so small clips keep too little of the trace
    "train.degrade=0",
    "shards.native=false",
    "probe.fusions=[]",
    "train.frozen_epochs=8",
    "train.epochs=2",
    "train.chunk=null",
    "score.out_of_fold=false",
)


def run_demo(*, out: StrPath = "out/demo", seed: int = 0, device: str = "auto") -> Evaluation:
    """Generate, train and evaluate in `out`, replacing an earlier demo's run and report."""
    refuse_team("demo")
    out, settings = Path(out), load_settings("small", _OVERRIDES, seed=seed, device=device)
    with claim_folder(out, marker=".cfi-demo"):
        write_text(out / "ABOUT.txt", CAVEAT)
        note("Cutting clips from two camera videos and 13 photographs.")
        train, test = (_write_dataset(out / "footage", split, settings) for split in SCENES)
        note(f"Step 1 of 3: generate, into {out / 'shards'}")
        generate_shards(train, out=out / "shards", settings=override(settings, ["seed=0"]))
        inspect(out / "shards", draw=out / "counterfactuals.png")
        note(f"Step 2 of 3: train, into {out / 'run'}")
        train_detector(out / "shards", out=out / "run", settings=settings, overwrite=True)
        note(f"Step 3 of 3: evaluate, into {out / 'report'}")
        return evaluate(out / "run", test, out=out / "report", settings=settings, overwrite=True)


def _write_dataset(folder: Path, split: str, settings: Settings) -> Path:
    """A list of clips. Both classes are encoded alike, and a scene is one group."""
    listing, (reals, fakes) = folder / f"{split}.csv", _CLIPS[split]
    if listing.exists():
        return listing
    round_trip = Intervention(override(settings, ["fusion.high_fraction=0", "fusion.blend=0"]))
    device, rows = pick_device(settings.device), []
    with progress(f"Making the {split} clips", len(SCENES[split]) * (reals + fakes)) as advance:
        for scene in SCENES[split]:
            rng = random.Random(scene)
            for number, label in enumerate([0] * reals + [1] * fakes):
                clip, source = cut_clip(scene, rng), source_of(scene)
                if label:
                    clip, source = round_trip(clip.to(device), seed=0).cpu(), "vae-round-trip"
                name = f"{split}/{source}/{Path(scene).stem}-{number}.mp4"
                (folder / name).parent.mkdir(parents=True, exist_ok=True)
                write_video(folder / name, clip, fps=SAMPLING.frames / 2, crf=10)
                rows.append((name, label, source, scene))
                advance()
    write_table(listing, ["path", "label", "source", "group"], rows)
    return listing
