"""A trained detector, ready to score videos."""

import hashlib
import math
import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean

import torch
from torch import Tensor

from cfi.base.errors import CfiError
from cfi.base.files import StrPath, plain
from cfi.base.seeds import digest
from cfi.models.detector import Detector, Encoded
from cfi.shards.video import read_windows
from cfi.train.features import FeatureCache
from cfi.train.runs.calibration import Curve
from cfi.train.runs.folder import read_clips
from cfi.train.runs.prediction import Prediction, Span, flagged_seconds
from cfi.train.runs.record import Run, TrainingClip

_STILL = "nothing moves in it, so the detector cannot judge it"


@dataclass(frozen=True)
class WindowScore:
    logit: float
    moves: bool
    causal: Tensor
    noncausal: Tensor | None
    tokens: Tensor | None = None  # (T', P, D)
    gate: Tensor | None = None  # (T' - 1, P)


class Scorer:
    """A video counts as generated when its score is above `threshold`."""

    def __init__(
        self,
        name: str,
        run: Run,
        detector: Detector,
        *,
        folder: Path | None,
        device: torch.device,
        false_alarm_rate: float | None = None,
    ) -> None:
        self.name, self.run, self.folder, self.device = name, run, folder, device
        self.detector = detector.to(device).eval().requires_grad_(False)
        self.sampling, self.max_windows = run.model.sampling, run.model.max_windows
        self.generators = frozenset(run.training.generators)
        self.real_sources = frozenset(run.training.real_sources)
        self.cache: FeatureCache | None = None  # for scorers that share one frozen backbone

        calibration = run.calibration
        self.calibrated = calibration is not None
        self.curve = (calibration.curve if calibration else None) or Curve()
        self.false_alarm_rate, self.threshold = false_alarm_rate, 0.5
        if calibration:
            rate = calibration.false_alarm_rate if false_alarm_rate is None else false_alarm_rate
            self.false_alarm_rate = rate
            self.threshold = self.curve(calibration.threshold_logit(rate))
        elif false_alarm_rate is not None:
            raise CfiError(
                f"{name} is uncalibrated, so it has no threshold for a false-alarm rate. Run "
                "`cfi calibrate` on real videos first."
            )

    @cached_property
    def training_clips(self) -> list[TrainingClip]:
        return read_clips(self.folder) if self.folder else []

    @cached_property
    def identity(self) -> str:
        """Changes with anything that would change a score."""
        weights = hashlib.sha256()
        for tensor in self.detector.state_dict().values():
            weights.update(tensor.cpu().reshape(-1).view(torch.uint8).numpy())
        numerics = str(self.detector.dtype), self.device.type
        return digest(
            plain([self.run.model, self.curve, self.threshold]), numerics, weights.hexdigest()
        )

    @torch.no_grad()
    def score(self, pixels: Tensor, *, details: bool = False) -> WindowScore:
        """One uint8 window (T, C, H, W). Alone, since a batch's rounding depends on its size."""
        encoded = self._encode(pixels)
        output = self.detector(encoded)
        if not math.isfinite(logit := output.logit.item()):
            raise CfiError(f"{self.name} gives NaN. Use precision=float32, or train it again.")
        tokens = gate = None
        if details and encoded.tokens is not None:
            tokens, vpvp = encoded.tokens[0].cpu(), self.detector.classifier.vpvp
            gate = None if vpvp is None else vpvp.gate(encoded.tokens)[0].cpu()
        noncausal = None if output.noncausal is None else output.noncausal[0].cpu()
        moves = len(pixels) == 1 or _moves(pixels)  # a detector of single frames needs none
        return WindowScore(logit, moves, output.causal[0].cpu(), noncausal, tokens, gate)

    def combine(self, logits: Sequence[float], *, moves: bool = True) -> float:
        """A video's score. The highest window would raise more alarms the longer the video.

        A video in which nothing moves gets the score that says least, and accuses no one.
        """
        return self.curve(fmean(logits)) if moves else min(0.5, self.threshold)

    def judge(self, windows: Sequence[WindowScore]) -> float:
        """The score of the video that has these windows."""
        return self.combine([w.logit for w in windows], moves=any(w.moves for w in windows))

    def predict(self, path: StrPath) -> Prediction:
        """Score a video along its whole length, a window at a time. May raise `VideoError`."""
        results, spans = [], []
        for window in read_windows(path, self.sampling, limit=self.max_windows):
            results.append(self.score(window.pixels))
            spans.append(Span(window.start, window.end, self.curve(results[-1].logit)))
        score, moves = self.judge(results), any(result.moves for result in results)
        return Prediction(
            path=os.fspath(path),
            score=score,
            verdict="generated" if score > self.threshold else "real",
            threshold=self.threshold,
            calibrated=self.calibrated,
            false_alarm_rate=self.false_alarm_rate,
            flagged=flagged_seconds(tuple(spans), self.threshold) if moves else (),
            windows=tuple(spans),
            caution=None if moves else _STILL,
        )

    def _encode(self, pixels: Tensor) -> Encoded:
        if self.cache is None:
            return self.detector.encode(pixels[None].to(self.device))
        key = hashlib.sha256(pixels.contiguous().numpy().data).digest()
        if not (encoded := self.cache.get(key, self.detector)):
            encoded = self.detector.encode(pixels[None].to(self.device))
            self.cache.put(key, self.detector, encoded)
        return encoded


def _moves(pixels: Tensor) -> bool:
    """Whether a few pixels change by more than a codec makes them flicker."""
    change = pixels.amax(dim=0) - pixels.amin(dim=0)
    return bool((change > 8).float().mean() > 0.001)
