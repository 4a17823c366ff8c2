"""Video files, still images and folders of frames, behind one interface."""

import stat
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import av

from cfi.base.errors import VideoError
from cfi.shards.suffixes import IMAGE_SUFFIXES
from cfi.shards.video.sources.base import Source
from cfi.shards.video.sources.images import Images
from cfi.shards.video.sources.movie import Movie

__all__ = ["Source", "open_source"]


@contextmanager
def open_source(path: Path, *, rough: bool = False) -> Iterator[Source]:
    """Open a video. Whatever goes wrong with the file, then or later, raises `VideoError`.

    `rough` leaves out the deblocking filter: faster, for statistics only.
    """
    try:
        status = path.stat()
        folder = stat.S_ISDIR(status.st_mode)
        if not folder and not stat.S_ISREG(status.st_mode):
            raise VideoError("it is a device or a pipe, not a file")
        if not folder and not status.st_size:
            raise VideoError("the file is empty")
        images = folder or path.suffix.lower() in IMAGE_SUFFIXES
        with closing(Images(path) if images else Movie(path, rough)) as source:
            yield source
    except FileNotFoundError as error:
        raise VideoError("there is no such file") from error
    except av.FFmpegError as error:
        raise VideoError(f"the video is damaged or cannot be decoded ({error.strerror})") from error
    except OSError as error:
        raise VideoError(f"the file cannot be read ({error.strerror})") from error
