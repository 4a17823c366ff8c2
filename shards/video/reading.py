"""Windows of a video, as tensors. All but `read_clip` decode in a worker process."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from cfi.base.files import StrPath
from cfi.shards.video.decoding import tasks
from cfi.shards.video.decoding.pool import isolated
from cfi.shards.video.pictures import Pixels, stack
from cfi.shards.video.sampling import Sampling, VideoInfo, Window

_MOST_THREADS = 4  # each holds a frame back, and a window has few


def probe(path: StrPath) -> VideoInfo:
    """Describe a video from its timestamps and its first frame."""
    (info,) = isolated(tasks.info, path)
    return info


def count_frames(path: StrPath, *, threads: int = 1) -> int:
    """The number of frames shown. It decodes them all, so it also finds damage anywhere."""
    (count,) = isolated(tasks.count, path, threads)
    return count


def read_clip(
    path: StrPath, *, frames: int = 8, seconds: float = 2.0, size: int = 224, start: float = 0.0
) -> Tensor:
    """uint8 frames (T, C, size, size), evenly spaced in time from `start`.

    They are upright, have square pixels, and are the centre of the frame at short side `size`.
    It decodes in the calling process, for loaders that have worker processes of their own, and
    with as many threads as torch has, which in such a worker is one.
    """
    threads = min(torch.get_num_threads(), _MOST_THREADS)
    (fields,) = tasks.window(Path(path), Sampling(frames, seconds, size), start, threads)
    return _window(fields).pixels


def read_window(
    path: StrPath, sampling: Sampling, start: float = 0.0, *, threads: int = 1
) -> Window:
    """The window that begins `start` seconds after the first frame."""
    (fields,) = isolated(tasks.window, path, sampling, start, threads)
    return _window(fields)


def read_windows(
    path: StrPath, sampling: Sampling, *, limit: int | None = None, threads: int = 1
) -> Iterator[Window]:
    """The windows of `window_starts`, in one pass and one at a time."""
    yield from map(_window, isolated(tasks.windows, path, sampling, limit, threads))


def as_clip(frames: Sequence[Pixels]) -> Tensor:
    """(H, W, C) frames as one contiguous (T, C, H, W) tensor."""
    return torch.from_numpy(stack(frames))


def _window(fields: tasks.WindowFields) -> Window:
    return Window(torch.from_numpy(fields[0]), *fields[1:])
