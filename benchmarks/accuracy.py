"""The accuracy of both sides after the ten epochs that run.py times. Prints a Markdown table."""

import argparse
import random
import tempfile
from pathlib import Path

import baseline
import torch
from footage import trained_reals
from sklearn.metrics import roc_auc_score

import cfi
from cfi.base.devices import pick_device
from cfi.settings import Settings
from cfi.shards.datasets import Entry, find_videos
from cfi.train.fitting.optimizer import scale_rate
from cfi.train.fitting.schedule import cosine


def train_plainly(paths: list[Path], settings: Settings, device: torch.device) -> baseline.Detector:
    """With no augmentation every epoch's round trips are the same, so they are made once here."""
    make = baseline.Counterfactuals(device)
    pairs = [torch.cat([real, make(real)]) for real in baseline.batches(paths, 1, device)]
    torch.manual_seed(settings.seed)
    trainer, rng = baseline.Trainer(settings, device), random.Random(settings.seed)
    epochs, size = settings.train.epochs, settings.train.reals
    starts = range(0, len(pairs), size)
    for epoch in range(epochs):
        rng.shuffle(pairs)
        for step, at in enumerate(starts):
            batch = pairs[at : at + size]
            scale_rate(trainer.optimizer, cosine(epoch * len(starts) + step, epochs * len(starts)))
            trainer.step(torch.cat(batch), ["real", "counterfactual"] * len(batch), epoch)
    return trainer.detector.eval()


def mean_auc(entries: list[Entry], scores: list[float]) -> float:
    """Each generator against all the real videos."""
    figures = []
    for generator in {entry.source for entry in entries if entry.label}:
        own = [i for i, entry in enumerate(entries) if not entry.label or entry.source == generator]
        figures.append(roc_auc_score([entries[i].label for i in own], [scores[i] for i in own]))
    return sum(figures) / len(figures)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train", type=Path, help="videos, of which only the real ones are used")
    parser.add_argument("test", type=Path, help="labelled videos")
    parser.add_argument("overrides", nargs="*", help="such as data.fraction=0.1")
    options = parser.parse_args()
    found = find_videos(options.train).entries
    generators = ",".join(sorted({entry.source for entry in found if entry.label}))
    own = (*baseline.ALIKE, *baseline.TEN_EPOCHS, "train.reals=2", f"data.exclude=[{generators}]")
    settings = cfi.load_settings("small", [*own, *options.overrides])
    device, test = pick_device(settings.device), list(find_videos(options.test).entries)
    with tempfile.TemporaryDirectory() as scratch:
        shards, run = Path(scratch, "shards"), Path(scratch, "run")
        cfi.generate_shards(options.train, out=shards, settings=settings)
        cfi.train_detector(shards, out=run, settings=settings)
        paths = trained_reals(options.train, shards, settings)
        scorer = cfi.load_detector(run, device=settings.device)
    plain = train_plainly(paths, settings, device)
    print(f"| Trained on {len(paths)} real videos | Mean AUC |\n|---|---:|")
    videos = [entry.path for entry in test]
    with torch.no_grad():
        theirs = [plain(clip).logit.item() for clip in baseline.batches(videos, 1, device)]
    ours = [scorer.score(cfi.read_clip(path)).logit for path in videos]
    print(f"| Baseline | {mean_auc(test, theirs):.3f} |\n| cfi | {mean_auc(test, ours):.3f} |")
