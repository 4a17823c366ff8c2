"""Videos as they might arrive: blurred, compressed, shrunk or thinned, and all in one form."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from statistics import median_low

from torch import Tensor

from cfi.base.errors import CfiError, VideoError
from cfi.base.files import StrPath
from cfi.settings.evaluation import EvaluateSettings
from cfi.shards.datasets import Entry
from cfi.shards.video import (
    Footage,
    Sampling,
    Window,
    probe,
    read_footage,
    reencode,
    rescale,
    retime,
)
from cfi.shards.video.degrading import blur, denoise, jpeg
from cfi.train.audit.facts import sample
from cfi.train.evaluation.results import Delivery

_PROBED_PER_SOURCE = 15


@dataclass(frozen=True)
class Degradation:
    kind: str
    strength: float
    apply: Callable[[Footage, Sampling, float], Tensor]


def degradations(settings: EvaluateSettings) -> list[Degradation]:
    """Blur, denoising and JPEG act on the detector's input. The rest act on the full video."""
    kinds = (
        ("blur σ", settings.blur_sigmas, _blur),
        ("denoising radius", settings.denoise_radii, _denoise),
        ("JPEG quality", settings.jpeg_qualities, _jpeg),
        (
            "H.264 CRF",
            settings.h264_crfs,
            _before(lambda f, crf: reencode(f, codec="h264", crf=crf)),
        ),
        (
            "H.265 CRF",
            settings.h265_crfs,
            _before(lambda f, crf: reencode(f, codec="h265", crf=crf)),
        ),
        ("twice H.264 CRF", settings.twice_crfs, _before(_twice)),
        ("scale", settings.scales, _before(rescale)),
        ("frame rate", settings.frame_rates, _before(_thin)),
    )
    return [
        Degradation(kind, each, apply) for kind, strengths, apply in kinds for each in strengths
    ]


def _before(
    change: Callable[[Footage, float], Footage],
) -> Callable[[Footage, Sampling, float], Tensor]:
    return lambda footage, sampling, strength: change(footage, strength).window(sampling).pixels


def _twice(footage: Footage, crf: float) -> Footage:
    return reencode(reencode(footage, codec="h264", crf=crf), codec="h264", crf=crf)


def _thin(footage: Footage, fps: float) -> Footage:
    return retime(footage, fps) if fps < footage.info.fps else footage


def _blur(footage: Footage, sampling: Sampling, sigma: float) -> Tensor:
    pixels = footage.window(sampling).pixels
    side = 2 * min(math.ceil(3 * sigma), min(pixels.shape[2:]) - 1) + 1
    return blur(pixels, sigma, kernel=side)


def _denoise(footage: Footage, sampling: Sampling, radius: float) -> Tensor:
    return denoise(footage.window(sampling).pixels, int(radius))


def _jpeg(footage: Footage, sampling: Sampling, quality: float) -> Tensor:
    return jpeg(footage.window(sampling).pixels, int(quality))


def common_delivery(entries: Sequence[Entry], *, crf: int, seed: int) -> Delivery:
    """The size and frame rate that every source reaches, since neither can be raised unnoticed."""
    sources = defaultdict(list)
    for entry in entries:
        sources[entry.label, entry.source].append(entry)
    sides, rates = [], []
    for members in sources.values():
        infos = []
        for entry in sample(members, _PROBED_PER_SOURCE, seed):
            with suppress(VideoError):  # scoring names it
                infos.append(probe(entry.path))
        if infos:
            sides.append(median_low(min(info.width, info.height) for info in infos))
            rates.append(median_low(info.fps for info in infos))
    if not sides:
        raise CfiError(f"No video can be read. See why with: cfi inspect {entries[0].path}")
    return Delivery(min(sides), min(rates), crf)


def read_delivered(
    path: StrPath, sampling: Sampling, *, limit: int | None, delivery: Delivery | None
) -> Iterator[Footage]:
    for footage in read_footage(path, sampling, limit=limit):
        if delivery:
            factor = delivery.short_side / min(footage.info.width, footage.info.height)
            footage = rescale(retime(footage, delivery.fps), factor)
            footage = reencode(footage, codec="h264", crf=delivery.crf)
        yield footage


def delivered_windows(
    path: StrPath, sampling: Sampling, *, limit: int | None, delivery: Delivery
) -> Iterator[Window]:
    for footage in read_delivered(path, sampling, limit=limit, delivery=delivery):
        yield footage.window(sampling)
