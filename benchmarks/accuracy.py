"""The accuracy of both sides after the ten epochs that run.py times. Prints a Markdown table."""

import argparse
import random
import tempfile
from pathlib import Path

import baseline
import torch
from sklearn.metrics import roc_auc_score

import cfi
from cfi.base.devices import pick_device
from cfi.settings import Settings
from cfi.shards.datasets import Entry, find_videos
from cfi.train.data import open_source
from cfi.train.data.splits import make_folds
from cfi.train.fitting.optimizer import scale_rate
from cfi.train.fitting.schedule import cosine


def train_plainly(paths: list[Path], settings: Settings, device: torch.device) -> baseline.Detector:
    """With no augmentation every epoch's round trips are the same, so they are made once here."""
    make = baseline.Counterfactuals(device)
    reals = (baseline.read_clip(path)[None].to(device) for path in paths)
    pairs = [torch.cat([real, make(real)]) for real in reals]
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
        items = open_source(shards, settings, workers=0).items
        scorer = cfi.load_detector(run, device=settings.device)
    split = next(make_folds(items, share=settings.data.validation, seed=settings.seed))
    names = {item.name for item in split.train}
    plain = train_plainly([e.path for e in found if e.name in names], settings, device)
    print(f"| Trained on {len(names)} real videos | Mean AUC |\n|---|---:|")
    with torch.no_grad():
        for side, score in {
            "Baseline": lambda path: plain(baseline.read_clip(path)[None].to(device)).logit.item(),
            "cfi": lambda path: scorer.score(cfi.read_clip(path)).logit,
        }.items():
            print(f"| {side} | {mean_auc(test, [score(e.path) for e in test]):.3f} |", flush=True)
