"""A folder of frames, or one still or animated image, as a video."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps, ImageSequence

from cfi.base.errors import VideoError
from cfi.shards.suffixes import IMAGE_SUFFIXES
from cfi.shards.video.pictures import MAX_PIXELS, Picture, check_size
from cfi.shards.video.sampling import Times, VideoInfo
from cfi.shards.video.sources.base import check_duration, frame_rate
from cfi.shards.video.sources.pulse import beat

FPS = 8.0  # assumed where frames carry no times
# Pillow goes by content, not by name, and hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


class Images:
    def __init__(self, path: Path) -> None:
        self._files = _frame_files(path) if path.is_dir() else [path]
        with _opened(self._files[0]) as image:
            codec, first = str(image.format).lower(), _picture(image)
            animated = codec in ("png", "webp") and getattr(image, "is_animated", False)
            self._animated = animated and not path.is_dir()
            lengths = _frame_seconds(image) if self._animated else [1 / FPS] * len(self._files)
        edges = np.cumsum([0, *lengths])
        self._times, self.duration = edges[:-1], round(float(edges[-1]), 9)
        check_duration(self.duration)
        fps = frame_rate(self._times, self.duration)
        self.info = VideoInfo(first.width, first.height, fps, self.duration, codec, None)

    def times(self, start: float, end: float) -> Times:
        return self._times

    def pictures(self, times: Sequence[float]) -> Iterator[Picture]:
        indices = np.searchsorted(self._times, times).tolist()
        if self._animated:
            with _opened(self._files[0]) as image:
                for index in indices:
                    image.seek(index)
                    yield _picture(image)
        else:
            for index in indices:
                with _opened(self._files[index]) as image:
                    yield _picture(image)

    def count(self) -> int:
        return sum(1 for _ in self.pictures(self._times.tolist()))

    def close(self) -> None:
        pass


def _frame_files(folder: Path) -> list[Path]:
    files = [
        file
        for file in folder.iterdir()
        if file.suffix.lower() in IMAGE_SUFFIXES and file.name[0] != "." and file.is_file()
    ]
    if not files:
        raise VideoError("the folder holds no frames")
    return sorted(files, key=_natural_order)


def _natural_order(file: Path) -> tuple[list[int | str], str]:
    parts = re.split(r"(\d+)", file.stem.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], file.name


@contextmanager
def _opened(file: Path) -> Iterator[Image.Image]:
    with file.open("rb") as stream:
        try:
            with Image.open(stream, formats=_FORMATS) as image:
                check_size(*image.size)
                yield image
        except Image.DecompressionBombError as error:
            raise VideoError(f"an image is over the limit of {MAX_PIXELS:,} pixels") from error
        except (OSError, SyntaxError, ValueError, EOFError) as error:
            raise VideoError("an image is damaged, cut off or of an unknown format") from error


def _frame_seconds(animation: Image.Image) -> list[float]:
    lengths = []
    for frame in ImageSequence.Iterator(animation):
        frame.load()  # WebP gives a frame's duration only then
        beat()
        lengths.append(frame.info.get("duration", 0) / 1000 or 1 / FPS)
    return lengths


def _picture(image: Image.Image) -> Picture:
    beat()
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return Picture.from_pixels(np.asarray(image.convert(mode)))
