"""Small datasets and settings for running whole jobs."""

from hashlib import sha256

import numpy as np

import cfi
from cfi.shards.video import write_video
from support.videos import as_clip, scene

TINY = (
    "device=cpu",
    "precision=float32",
    "clip.frames=4",
    "clip.size=32",
    "train.frozen_epochs=1",
    "train.epochs=1",
    "train.reals=4",
    "train.chunk=null",
    "score.out_of_fold=false",
    "shards.videos_per_shard=8",
)


def settings(*overrides, preset="small"):
    return cfi.load_settings(preset, [*TINY, *overrides])


def frames_of(seed, *, generated=False, seconds=2):
    """Generated ones flicker, which even a random backbone can see."""
    frames = scene(4 * seconds, 32, 48, seed=seed)
    if generated:
        dark = np.arange(len(frames)) // 2 % 2 == 1
        frames[dark] //= 4
    return frames


def write_frames(path, frames):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, as_clip(frames), fps=4)
    return path


def make_footage(folder, *, reals=4, fakes=2, seed=0, seconds=2, generators=("gen-a", "gen-b")):
    for i in range(reals):
        path = folder / "real" / f"cam-{i % 2}" / f"{seed + i}.mp4"
        write_frames(path, frames_of(seed + i, seconds=seconds))
    for i in range(fakes):
        path = folder / "fake" / generators[i % len(generators)] / f"{seed + i}.mp4"
        write_frames(path, frames_of(seed + 250 + i, generated=True, seconds=seconds))
    return folder


def contents(folder, pattern):
    """Each file's digest, so that a failed comparison stays short."""
    paths = (path for path in folder.rglob(pattern) if path.is_file())
    files = {str(p.relative_to(folder)): sha256(p.read_bytes()).hexdigest() for p in paths}
    assert files
    return files
