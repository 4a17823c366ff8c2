"""A window's frames at their own size and rate, decoded once to be degraded many times."""

import io
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import av
import numpy as np
from torch import Tensor

from cfi.base.errors import CfiError, VideoError
from cfi.base.files import StrPath
from cfi.shards.video.decoding import tasks
from cfi.shards.video.decoding.pool import isolated
from cfi.shards.video.encoding import MIN_H265_SIDE, Codec, encode
from cfi.shards.video.pictures import Picture, Pixels, Renderer, check_size
from cfi.shards.video.reading import as_clip
from cfi.shards.video.sampling import (
    MAX_WINDOW_PIXELS,
    Sampling,
    VideoInfo,
    Window,
    choose,
    on_display,
    window_span,
)

MAX_FPS = 1000


@dataclass(frozen=True)
class Footage:
    """The frames of one window, as they left the decoder, and their `times`.

    Where they are too many to hold, `frames` has each sampled frame and the run that leads up
    to it. `all_times` always covers every frame.
    """

    frames: tuple[Picture, ...]
    times: tuple[float, ...]
    all_times: tuple[float, ...]
    start: float
    end: float
    info: VideoInfo

    @property
    def pixels(self) -> Tensor:
        """uint8 (T, C, H, W) at the displayed size, converted anew on each use."""
        renderer, info = Renderer(), self.info
        return as_clip([renderer.cover(frame, info.width, info.height) for frame in self.frames])

    def showing(self, frames: Sequence[Pixels]) -> "Footage":
        """The same moments, with other (H, W, C) frames."""
        height, width, _ = frames[0].shape
        pictures = tuple(Picture.from_pixels(np.ascontiguousarray(frame)) for frame in frames)
        return replace(self, frames=pictures, info=replace(self.info, width=width, height=height))

    def window(self, sampling: Sampling) -> Window:
        """For footage as it was read, exactly what `read_windows` gives."""
        _, end = window_span(self.end, sampling.seconds, self.start)
        all_times, renderer = np.array(self.all_times), Renderer()
        moments = all_times[choose(all_times, sampling, self.start, end)]
        taken = on_display(np.array(self.times), moments)
        fitted = {i: renderer.fit(self.frames[i], sampling, self.info) for i in set(taken)}
        times = tuple(self.times[i] for i in taken)
        return Window(as_clip([fitted[i] for i in taken]), times, self.start, end, self.info)


def read_footage(
    path: StrPath, sampling: Sampling, *, limit: int | None = None
) -> Iterator[Footage]:
    """The footage of each window of `read_windows`.

    FFmpeg's frames cannot leave a process with all that they carry. So a worker decodes each
    window first, and this process decodes it again only if that went well.
    """
    request = (sampling, limit)
    trial = isolated(tasks.footage, path, *request, tasks.discard)
    kept = tasks.footage(Path(path), *request, lambda picture: picture)
    for _, fields in zip(trial, kept, strict=True):
        yield Footage(*fields)


def reencode(footage: Footage, *, codec: Codec, crf: float) -> Footage:
    """The footage after compression as 8-bit 4:2:0, at the encoder's default preset."""
    renderer, info, file = Renderer(), footage.info, io.BytesIO()
    margins = [(0, max(side % 2, MIN_H265_SIDE - side)) for side in (info.height, info.width)]
    padded = (
        np.pad(renderer.cover(frame, info.width, info.height), [*margins, (0, 0)], "edge")
        for frame in footage.frames
    )
    encode(file, "mp4", padded, fps=info.fps, codec=codec, crf=crf)
    file.seek(0)
    with av.open(file, "r", "mp4") as container:
        stream = container.streams.video[0]
        decoder = stream.codec_context
        decoder.thread_count = 1
        info = replace(info, codec=decoder.codec.canonical_name, bit_rate=decoder.bit_rate)
        frames = tuple(
            _unpadded(Picture.from_frame(frame), info, renderer)
            for frame in container.decode(stream)
        )
    return replace(footage, frames=frames, info=info)


def _unpadded(picture: Picture, info: VideoInfo, renderer: Renderer) -> Picture:
    if (picture.width, picture.height) == (info.width, info.height):
        return picture
    pixels = renderer.resize(picture, picture.width, picture.height)
    return Picture.from_pixels(pixels[: info.height, : info.width])


def rescale(footage: Footage, factor: float) -> Footage:
    """The footage with both sides multiplied by `factor`."""
    if not 0 < factor < math.inf:
        raise CfiError(f"The scale factor is {factor}. Give a number above 0.")
    info, renderer = footage.info, Renderer()
    width, height = (max(1, round(side * factor)) for side in (info.width, info.height))
    if (width, height) == (info.width, info.height):
        return footage
    check_size(width, height)
    if width * height * len(footage.frames) > MAX_WINDOW_PIXELS:
        raise VideoError(f"rescaled, its frames pass the limit of {MAX_WINDOW_PIXELS:,} pixels")
    return footage.showing([renderer.cover(frame, width, height) for frame in footage.frames])


def retime(footage: Footage, fps: float) -> Footage:
    """The footage at another frame rate and the same speed: frames are dropped or repeated."""
    if not 0 < fps <= MAX_FPS:
        raise CfiError(f"fps is {fps}. Give a number above 0 and up to {MAX_FPS}.")
    count = max(1, math.ceil((footage.end - footage.start) * fps - 1e-3))
    moments = footage.start + np.arange(count) / fps
    all_times, times = np.array(footage.all_times), np.array(footage.times)
    held = moments[np.isin(all_times[on_display(all_times, moments)], times)]
    return replace(
        footage,
        frames=tuple(footage.frames[i] for i in on_display(times, held)),
        times=tuple(held.tolist()),
        all_times=tuple(moments.tolist()),
        info=replace(footage.info, fps=fps),
    )
