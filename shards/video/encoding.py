"""H.264 and H.265 encoding that keeps colours and gives the same bytes every time."""

from collections.abc import Iterable
from fractions import Fraction
from pathlib import Path
from typing import IO, Literal

import av
import torch
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from torch import Tensor

from cfi.base.errors import CfiError, unknown
from cfi.base.files import StrPath, atomic
from cfi.shards.video.pictures import SCALING, Pixels

Codec = Literal["h264", "h265"]

_ENCODERS = {
    "h264": ("libx264", {}),
    "h265": ("libx265", {"x265-params": "log-level=none:pools=none:frame-threads=1"}),
}
_CONTAINERS = {".mp4": "mp4", ".mov": "mov", ".mkv": "matroska"}
_BT709_MATRIX = 1


def write_video(
    path: StrPath, frames: Tensor, *, fps: float, codec: Codec = "h264", crf: float = 18
) -> None:
    """Save uint8 `frames` (T, C, H, W) as an .mp4, .mov or .mkv file."""
    path = Path(path)
    if frames.dtype != torch.uint8 or frames.ndim != 4 or frames.shape[1] != 3 or not len(frames):
        raise CfiError(
            f"The frames are {frames.dtype} {tuple(frames.shape)}. Give uint8 (T, 3, H, W)."
        )
    if (suffix := path.suffix.lower()) not in _CONTAINERS:
        raise unknown("video ending", suffix, _CONTAINERS)
    with atomic(path) as file:
        pixels = frames.permute(0, 2, 3, 1).cpu().numpy()
        encode(file, _CONTAINERS[suffix], pixels, fps=fps, codec=codec, crf=crf)


def encode(
    file: IO[bytes], container: str, frames: Iterable[Pixels], *, fps: float, codec: str, crf: float
) -> None:
    """Write frames of one size as BT.709: in 4:2:0, or in 4:4:4 if a side is odd."""
    if codec not in _ENCODERS:
        raise unknown("codec", codec, _ENCODERS)
    if not 0 <= crf <= 51:
        raise CfiError(f"crf is {crf}. Give a number from 0 (best) to 51 (worst).")
    if not fps > 0:
        raise CfiError(f"fps is {fps}. Give a number above 0.")
    name, options = _ENCODERS[codec]
    converter = VideoReformatter()
    with av.open(file, "w", container, container_options={"fflags": "+bitexact"}) as output:
        rate = Fraction(fps).limit_denominator(1001)
        # The converter puts each colour sample amid its four pixels. Untagged, it would be read
        # half a pixel to the left.
        options = {"crf": str(crf), "chroma_sample_location": "center", **options}
        stream = output.add_stream(name, rate, options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.thread_count = 1
        # Converting without tagging, or tagging without converting, shifts the colours.
        encoder.colorspace, encoder.color_range = _BT709_MATRIX, ColorRange.MPEG
        encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for index, pixels in enumerate(frames):
            if index == 0:
                encoder.height, encoder.width = pixels.shape[:2]
                odd = encoder.height % 2 or encoder.width % 2
                encoder.pix_fmt = "yuv444p" if odd else "yuv420p"
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(pixels, "rgb24"),
                format=encoder.pix_fmt,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=SCALING,
                threads=1,
            )
            frame.pts = index
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))
