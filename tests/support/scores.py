"""A detector that needs no weights, and small labelled sets for it."""

import math
from dataclasses import dataclass, field
from types import SimpleNamespace

import numpy as np
import torch
from torch.nn.functional import adaptive_avg_pool2d, interpolate

from cfi.settings import Settings
from cfi.settings.evaluation import EvaluateSettings
from cfi.shards.video import Sampling, read_windows, write_video
from cfi.train.evaluation import Row, ScoreTable


@dataclass
class GrainScorer:
    """Calls a clip generated if its pixels are grainy. It has the interface of a real Scorer."""

    name: str = "grain"
    sampling: Sampling = field(default_factory=lambda: Sampling(frames=4, seconds=1.0, size=48))
    max_windows: int | None = None
    threshold: float = 0.5
    false_alarm_rate: float | None = 0.05
    generators: frozenset = frozenset({"alpha"})
    real_sources: frozenset = frozenset({"archive"})
    training_clips: tuple = ()
    gated: bool = True
    device = torch.device("cpu")
    identity = "grain"

    def score(self, pixels, *, details=False):
        clip = pixels.float()
        grain = clip.diff(dim=-1, n=2).abs()
        tokens = adaptive_avg_pool2d(torch.cat([clip[..., 2:], grain], 1), 4).flatten(2).mT
        gate = tokens[:-1, :, -1].softmax(-1)
        return SimpleNamespace(
            logit=float(grain.mean() / 4 - 3),
            moves=True,
            causal=tokens.mean((0, 1))[3:],
            noncausal=tokens.mean((0, 1))[:3],
            tokens=tokens if details else None,
            gate=gate if details and self.gated else None,
        )

    def combine(self, logits, moves=True):
        return 1 / (1 + math.exp(-max(logits)))

    def judge(self, windows):
        return self.combine([window.logit for window in windows])

    def predict(self, path):
        windows = list(read_windows(path, self.sampling, limit=self.max_windows))
        logits = [self.score(window.pixels).logit for window in windows]
        score = self.combine(logits)
        return SimpleNamespace(
            score=score,
            verdict="generated" if score > self.threshold else "real",
            threshold=self.threshold,
            windows=[
                SimpleNamespace(start=window.start, end=window.end, score=self.combine([logit]))
                for window, logit in zip(windows, logits, strict=True)
            ],
        )


def scene(seed, *, frames=8, size=48, grain=0.0):
    """uint8 (T, 3, size, size): colours that drift, unlike those of any other seed."""
    random = torch.Generator().manual_seed(seed)
    first, last = interpolate(torch.rand(2, 3, 8, 8, generator=random), size, mode="bilinear")
    clip = torch.lerp(first, last, torch.linspace(0, 1, frames).view(-1, 1, 1, 1)) * 255
    clip += grain * torch.randn(frames, 1, size, size, generator=random)
    return clip.clamp(0, 255).to(torch.uint8)


def write_scene(path, seed, *, fps=8, codec="h264", crf=18, **look):
    path.parent.mkdir(parents=True, exist_ok=True)
    write_video(path, scene(seed, **look), fps=fps, codec=codec, crf=crf)
    return path


def write_benchmark(
    root, *, each=6, sources=("real/camera", "real/phone", "fake/alpha", "fake/beta")
):
    """Grainy generated clips and smooth real ones, but for the first of each source."""
    for place, source in enumerate(sources):
        for index in range(each):
            grainy = source.startswith("fake") != (index == 0)
            write_scene(root / source / f"{index}.mp4", 1000 * place + index, grain=15.0 * grainy)
    return root


def quick_settings(**evaluate):
    return Settings(workers=0, evaluate=EvaluateSettings(resamples=100, **evaluate))


def random_table(seed, sizes=None, *, gap=1.5, digits=6, **options):
    """Scores between 0 and 1. `sizes` maps (label, source) to a count; few `digits` make ties."""
    random = np.random.default_rng(seed)
    sizes = sizes or {(0, "camera"): 70, (0, "phone"): 50, (1, "alpha"): 30, (1, "beta"): 45}
    rows = [
        Row(
            f"{source}/{index}.mp4", label, source, None, round(float(1 / (1 + np.exp(-x))), digits)
        )
        for (label, source), count in sizes.items()
        for index, x in enumerate(random.normal(gap * (label - 0.5), 1, count))
    ]
    return ScoreTable("detector", rows, **options)
