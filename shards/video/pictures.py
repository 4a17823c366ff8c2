"""From a decoded frame to upright RGB pixels of the wanted size."""

from collections.abc import Sequence
from dataclasses import dataclass

import av.filter
import numpy as np
from av.sidedata.sidedata import SideDataContainer
from av.video.reformatter import ColorTrc, Interpolation, VideoReformatter
from numpy.typing import NDArray
from PIL import Image

from cfi.base.errors import VideoError
from cfi.shards.video.hdr import HDR_TRANSFERS, tone_map
from cfi.shards.video.sampling import MAX_WINDOW_PIXELS, Sampling, VideoInfo

Pixels = NDArray[np.uint8]  # (H, W, 3)

MAX_PIXELS = 8192 * 8192
MAX_ASPECT = 32
_NATIVE_SIDE = 1080  # of a larger frame, a crop would show next to nothing

# Without these flags FFmpeg takes shortcuts for some pixel formats only, which darken them by
# one level and halve their colour resolution: a trace of the source, and so of the label.
SCALING = (
    Interpolation.BICUBIC
    | Interpolation.FULL_CHR_H_INT
    | Interpolation.FULL_CHR_H_INP
    | Interpolation.ACCURATE_RND
    | Interpolation.BITEXACT
)
_UNSPECIFIED, _RESERVED = 2, 3


def check_size(width: int, height: int) -> None:
    if width * height > MAX_PIXELS:
        raise VideoError(f"{width}x{height} is over the limit of {MAX_PIXELS:,} pixels a frame")
    if max(width, height) > MAX_ASPECT * min(width, height):
        raise VideoError(f"{width}x{height} is over the limit of {MAX_ASPECT}:1 on a frame's shape")


@dataclass(frozen=True)
class Picture:
    """A frame as it is stored, with what a player does to it. `width`, `height`: as displayed."""

    frame: av.VideoFrame
    width: int
    height: int
    transpose: bool = False
    flip_x: bool = False
    flip_y: bool = False
    transfer: int = ColorTrc.UNSPECIFIED

    @staticmethod
    def from_frame(frame: av.VideoFrame, pixel_aspect: float = 1.0) -> "Picture":
        # `frame.rotation` cannot express a mirror, and `frame.side_data` makes a reference cycle.
        matrix = SideDataContainer(frame).get("DISPLAYMATRIX")  # type: ignore[call-arg]
        a, b, _, c, d = (1, 0, 0, 0, 1) if matrix is None else memoryview(matrix).cast("i")[:5]
        transpose = abs(b) > abs(a)
        width, height = round(frame.width * pixel_aspect), frame.height
        if transpose:
            width, height, a, d = height, width, c, b
        check_size(width, height)
        return Picture(frame, width, height, transpose, a < 0, d < 0, frame.color_trc)

    @staticmethod
    def from_pixels(pixels: Pixels) -> "Picture":
        """From (H, W, 3) RGB or (H, W, 4) RGBA."""
        height, width, channels = pixels.shape
        frame = av.VideoFrame.from_ndarray(pixels, "rgba" if channels == 4 else "rgb24")
        return Picture(frame, width, height)


class Renderer:
    """Converts pictures, keeping FFmpeg's filter tables between them. One for each thread."""

    def __init__(self) -> None:
        self._scaler = VideoReformatter()

    def fit(self, picture: Picture, sampling: Sampling, info: VideoInfo) -> Pixels:
        size = sampling.size
        if sampling.fit == "squash":
            return self.resize(picture, size, size)
        if sampling.fit == "square":
            side = min(picture.width, picture.height)
            square = _centre(self.resize(picture, picture.width, picture.height), side, side)
            return np.asarray(
                Image.fromarray(square).resize((size, size), Image.Resampling.BICUBIC)
            )
        if sampling.fit == "crop":
            return self.cover(picture, size, size)
        if sampling.fit == "native":
            side = max(size, min(picture.width, picture.height, _NATIVE_SIDE))
            return _centre(self.cover(picture, side, side), size, size).copy()
        scale = size / min(info.width, info.height)
        width, height = round(info.width * scale), round(info.height * scale)
        if sampling.frames * width * height > MAX_WINDOW_PIXELS:
            raise VideoError(f"a window would pass the limit of {MAX_WINDOW_PIXELS:,} pixels")
        if picture.width * info.height == picture.height * info.width:
            return self.resize(picture, width, height)
        return self.cover(picture, width, height)

    def cover(self, picture: Picture, width: int, height: int) -> Pixels:
        """Scale the picture, keeping its shape, until it covers width x height; crop the rest."""
        scale = max(width / picture.width, height / picture.height)
        pixels = self.resize(picture, round(picture.width * scale), round(picture.height * scale))
        return _centre(pixels, width, height)

    def resize(self, picture: Picture, width: int, height: int) -> Pixels:
        """The picture as displayed, at width x height. Colour and size change in one pass."""
        if picture.transpose:
            width, height = height, width
        frame = picture.frame
        if frame.colorspace == _RESERVED:
            frame.colorspace = _UNSPECIFIED
        if frame.interlaced_frame:
            frame = _one_field(frame)
        if frame.format.has_palette or any(part.is_alpha for part in frame.format.components):
            frame = _over_black(frame)
        hdr = picture.transfer in HDR_TRANSFERS
        layout = "rgb48le" if hdr else "rgb24"
        try:
            scaled = self._scaler.reformat(
                frame, width, height, layout, interpolation=SCALING, threads=1
            ).to_ndarray()
        except av.FFmpegError as error:
            raise VideoError("its colour format cannot be converted to RGB") from error
        pixels = tone_map(scaled, picture.transfer) if hdr else np.asarray(scaled, np.uint8)
        if picture.transpose:
            pixels = pixels.swapaxes(0, 1)
        return pixels[:: -1 if picture.flip_y else 1, :: -1 if picture.flip_x else 1]


def stack(frames: Sequence[Pixels]) -> NDArray[np.uint8]:
    """(H, W, C) frames as one contiguous (T, C, H, W) array."""
    planes = [frame.transpose(2, 0, 1) for frame in frames]
    return np.stack(planes, out=np.empty((len(planes), *planes[0].shape), np.uint8))


def _centre(pixels: Pixels, width: int, height: int) -> Pixels:
    top, left = (pixels.shape[0] - height) // 2, (pixels.shape[1] - width) // 2
    return pixels[top : top + height, left : left + width]


def _one_field(frame: av.VideoFrame) -> av.VideoFrame:
    """The top field alone: one moment in time, so moving edges are not combed."""
    graph = av.filter.Graph()
    graph.threads = 1
    source = graph.add(
        "buffer",
        video_size=f"{frame.width}x{frame.height}",
        pix_fmt=frame.format.name,
        time_base="1",
        colorspace=str(frame.colorspace),
        range=str(frame.color_range),
    )
    graph.link_nodes(source, graph.add("field", "top"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def _over_black(frame: av.VideoFrame) -> av.VideoFrame:
    rgba = Image.fromarray(frame.to_ndarray(format="rgba", interpolation=SCALING, threads=1))
    return av.VideoFrame.from_ndarray(np.asarray(rgba.convert("RGBa"))[..., :3], "rgb24")
