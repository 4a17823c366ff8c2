"""Windows of a video, as tensors."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from cfi.base.files import StrPath
from cfi.shards.video.pictures import Picture, Pixels, Renderer
from cfi.shards.video.sampling import (
    Sampling,
    VideoInfo,
    Window,
    choose,
    shown_between,
    window_span,
    window_starts,
)
from cfi.shards.video.sources import Source, open_source

T = TypeVar("T")


def probe(path: StrPath) -> VideoInfo:
    """Describe a video from its timestamps and its first frame."""
    with open_source(path) as source:
        return source.info


def count_frames(path: StrPath, *, threads: int = 1) -> int:
    """The number of frames shown. It decodes them all, so it also finds damage anywhere."""
    with open_source(path, threads=threads) as source:
        return source.count()


def read_clip(
    path: StrPath, *, frames: int = 8, seconds: float = 2.0, size: int = 224, start: float = 0.0
) -> Tensor:
    """uint8 frames (T, C, size, size), evenly spaced in time from `start`.

    They are upright, have square pixels, and are the centre of the frame at short side `size`.
    """
    return read_window(path, Sampling(frames, seconds, size), start).pixels


def read_window(
    path: StrPath, sampling: Sampling, start: float = 0.0, *, threads: int = 1
) -> Window:
    """The window that begins `start` seconds after the first frame."""
    with open_source(path, threads=threads) as source:
        return next(_windows(source, sampling, [start]))


def read_windows(
    path: StrPath, sampling: Sampling, *, limit: int | None = None, threads: int = 1
) -> Iterator[Window]:
    """The windows of `window_starts`, in one pass and one at a time."""
    with open_source(path, threads=threads) as source:
        starts = window_starts(source.duration, sampling.seconds, limit)
        yield from _windows(source, sampling, starts)


def gather(
    source: Source, plans: Sequence[Sequence[float]], keep: Callable[[Picture], T]
) -> Iterator[list[T]]:
    """For each plan of rising times, `keep` of its frames. Each frame is decoded once."""
    times = sorted({time for plan in plans for time in plan})
    pictures = zip(times, source.pictures(times), strict=True)
    held: dict[float, T] = {}
    for plan in plans:
        held = {time: value for time, value in held.items() if time >= plan[0]}
        while plan[-1] not in held:
            time, picture = next(pictures)
            held[time] = keep(picture)
        yield [held[time] for time in plan]


def as_clip(frames: Sequence[Pixels]) -> Tensor:
    """(H, W, C) frames as one contiguous (T, C, H, W) tensor."""
    return torch.from_numpy(np.ascontiguousarray(np.stack(frames).transpose(0, 3, 1, 2)))


def _windows(source: Source, sampling: Sampling, starts: Sequence[float]) -> Iterator[Window]:
    renderer = Renderer()
    spans = [window_span(source.duration, sampling.seconds, start) for start in starts]
    times = source.times(spans[0][0], spans[-1][1])
    shown = ((shown_between(times, *span), span) for span in spans)
    plans = [tuple(part[choose(part, sampling, *span)].tolist()) for part, span in shown]
    fitted = gather(source, plans, lambda picture: renderer.fit(picture, sampling, source.info))
    for span, plan, frames in zip(spans, plans, fitted, strict=True):
        yield Window(as_clip(frames), plan, *span, source.info)
