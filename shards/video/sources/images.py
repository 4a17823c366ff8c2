"""A folder of frames, or one image file, as a video."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from cfi.base.errors import VideoError
from cfi.shards.suffixes import IMAGE_SUFFIXES
from cfi.shards.video.pictures import MAX_PIXELS, Picture, check_size
from cfi.shards.video.sampling import Times, VideoInfo

FOLDER_FPS = 8.0
# Pillow goes by content, not by name, and hands some other formats to outside programs.
_FORMATS = ("JPEG", "PNG", "WEBP", "BMP", "TIFF")


class Images:
    def __init__(self, path: Path) -> None:
        self._files = _frame_files(path) if path.is_dir() else [path]
        self._times = np.arange(len(self._files)) / FOLDER_FPS
        with _opened(self._files[0]) as image:
            codec, first = str(image.format).lower(), _picture(image)
        duration = len(self._files) / FOLDER_FPS
        self.info = VideoInfo(first.width, first.height, FOLDER_FPS, duration, codec, None)

    def times(self, start: float, end: float) -> Times:
        return self._times

    def pictures(self, times: Sequence[float]) -> Iterator[Picture]:
        for index in np.searchsorted(self._times, times):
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


def _picture(image: Image.Image) -> Picture:
    image = ImageOps.exif_transpose(image)
    if image.mode.startswith("I;16"):  # Pillow would clip it to white
        image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
    mode = "RGBA" if image.has_transparency_data else "RGB"
    return Picture.from_pixels(np.asarray(image.convert(mode)))
