"""What is read from a video. Each task is a generator of a path, so that a worker can run it."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from av.video.reformatter import VideoReformatter
from numpy.typing import NDArray

from cfi.base.errors import VideoError
from cfi.shards.video.pictures import Picture, Renderer, stack
from cfi.shards.video.sampling import (
    MAX_WINDOW_PIXELS,
    Sampling,
    Times,
    VideoInfo,
    choose,
    shown_between,
    window_span,
    window_starts,
)
from cfi.shards.video.sources import Source, open_source

T = TypeVar("T")
Plan = tuple[float, ...]  # the times of frames
# The fields of a `Window`, with an array for its pixels.
WindowFields = tuple[NDArray[np.uint8], Plan, float, float, VideoInfo]

_WHOLE_VIDEO_RUN = 16


def info(path: Path) -> Iterator[VideoInfo]:
    with open_source(path) as source:
        yield source.info


def count(path: Path) -> Iterator[int]:
    with open_source(path) as source:
        yield source.count()


def window(path: Path, sampling: Sampling, start: float) -> Iterator[WindowFields]:
    with open_source(path) as source:
        yield from _windows(source, sampling, [start])


def windows(path: Path, sampling: Sampling, limit: int | None) -> Iterator[WindowFields]:
    with open_source(path) as source:
        starts = window_starts(source.duration, sampling.seconds, limit)
        yield from _windows(source, sampling, starts)


def thumbnails(path: Path, seconds: float | None, side: int) -> Iterator[list[NDArray]]:
    """The rough luma of every frame of the first `seconds`."""
    scaler = VideoReformatter()
    with open_source(path, rough=True) as source:
        span = window_span(source.duration, seconds, 0)
        yield [
            scaler.reformat(picture.frame, side, side, "gray", interpolation="AREA", threads=1)
            .to_ndarray()
            .astype(np.int16)
            for picture in source.pictures(shown_between(source.times(*span), *span).tolist())
        ]


def footage(
    path: Path, sampling: Sampling, limit: int | None, keep: Callable[[Picture], T]
) -> Iterator[tuple[tuple[T, ...], Plan, Plan, float, float, VideoInfo]]:
    """The fields of each window's `Footage`, with `keep` of each frame."""
    with open_source(path) as source:
        info = source.info
        starts = window_starts(info.duration, sampling.seconds, limit)
        spans = [window_span(info.duration, sampling.seconds, start) for start in starts]
        times = source.times(spans[0][0], spans[-1][1])
        shown = [shown_between(times, *span) for span in spans]
        plans = [_to_hold(t, sampling, span, info) for t, span in zip(shown, spans, strict=True)]
        held = _gather(source, plans, keep)
        for span, every, plan, frames in zip(spans, shown, plans, held, strict=True):
            yield tuple(frames), plan, tuple(every.tolist()), *span, info


def discard(picture: Picture) -> None:
    """The `keep` of a trial run of `footage`."""


def _windows(source: Source, sampling: Sampling, starts: Sequence[float]) -> Iterator[WindowFields]:
    renderer = Renderer()
    spans = [window_span(source.duration, sampling.seconds, start) for start in starts]
    times = source.times(spans[0][0], spans[-1][1])
    shown = ((shown_between(times, *span), span) for span in spans)
    plans = [tuple(part[choose(part, sampling, *span)].tolist()) for part, span in shown]
    fitted = _gather(source, plans, lambda picture: renderer.fit(picture, sampling, source.info))
    for span, plan, frames in zip(spans, plans, fitted, strict=True):
        yield stack(frames), plan, *span, source.info


def _gather(
    source: Source, plans: Sequence[Plan], keep: Callable[[Picture], T]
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


def _to_hold(times: Times, sampling: Sampling, span: tuple[float, float], info: VideoInfo) -> Plan:
    taken = np.unique(choose(times, sampling, *span))
    room = MAX_WINDOW_PIXELS // (info.width * info.height)
    if sampling.seconds is None:
        room = min(room, _WHOLE_VIDEO_RUN * sampling.frames)
    if room < len(taken):
        raise VideoError(f"its full-size frames pass the limit of {MAX_WINDOW_PIXELS:,} pixels")
    if len(times) > room:
        runs = taken[:, None] - np.arange(room // len(taken))
        times = times[np.unique(runs.clip(min=0))]
    return tuple(times.tolist())
