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


def probe(path: StrPath) -> VideoInfo:
    """Describe a video from its timestamps and its first frame."""
    (info,) = isolated(tasks.info, path)
    return info


def count_frames(path: StrPath) -> int:
    """The number of frames shown. It decodes them all, so it also finds damage anywhere."""
    (count,) = isolated(tasks.count, path)
    return count


def read_clip(
    path: StrPath, *, frames: int = 8, seconds: float = 2.0, size: int = 224, start: float = 0.0
) -> Tensor:
    """uint8 frames (T, C, size, size), evenly spaced in time from `start`.

    They are upright, have square pixels, and are the centre of the frame at short side `size`.
    It decodes in the calling process, for loaders that have worker processes of their own.
    """
    (fields,) = tasks.window(Path(path), Sampling(frames, seconds, size), start)
    return _window(fields).pixels


def read_window(path: StrPath, sampling: Sampling, start: float = 0.0) -> Window:
    """The window that begins `start` seconds after the first frame."""
    (fields,) = isolated(tasks.window, path, sampling, start)
    return _window(fields)


def read_windows(
    path: StrPath, sampling: Sampling, *, limit: int | None = None
) -> Iterator[Window]:
    """The windows of `window_starts`, in one pass and one at a time."""
    yield from map(_window, isolated(tasks.windows, path, sampling, limit))


def as_clip(frames: Sequence[Pixels]) -> Tensor:
    """(H, W, C) frames as one contiguous (T, C, H, W) tensor."""
    return torch.from_numpy(stack(frames))


def _window(fields: tasks.WindowFields) -> Window:
    return Window(torch.from_numpy(fields[0]), *fields[1:])
