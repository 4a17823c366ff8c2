"""H.264 and H.265 encoding that keeps colours and gives the same bytes every time."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import chain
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

MIN_H265_SIDE = 64

_ENCODERS = {"h264": "libx264", "h265": "libx265"}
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
    frames = iter(frames)
    first = next(frames)
    height, width = first.shape[:2]
    # The converter puts each colour sample amid its four pixels. Untagged, it would be read half
    # a pixel to the left.
    options = {"crf": str(crf), "chroma_sample_location": "center"}
    options |= _repeatable(codec, min(height, width))
    layout = "yuv444p" if height % 2 or width % 2 else "yuv420p"
    converter = VideoReformatter()
    with av.open(file, "w", container, container_options={"fflags": "+bitexact"}) as output:
        stream = output.add_stream(_ENCODERS[codec], Fraction(fps).limit_denominator(1001), options)
        assert isinstance(stream, av.VideoStream)
        encoder = stream.codec_context
        encoder.height, encoder.width, encoder.pix_fmt = height, width, layout
        encoder.thread_count = 1
        # Converting without tagging, or tagging without converting, shifts the colours.
        encoder.colorspace, encoder.color_range = _BT709_MATRIX, ColorRange.MPEG
        encoder.color_primaries, encoder.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for index, pixels in enumerate(chain([first], frames)):
            frame = converter.reformat(
                av.VideoFrame.from_ndarray(pixels, "rgb24"),
                format=layout,
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                interpolation=SCALING,
                threads=1,
            )
            frame.pts = index
            output.mux(stream.encode(frame))
        output.mux(stream.encode(None))


def _repeatable(codec: str, short_side: int) -> dict[str, str]:
    """The options without which an encoder's output varies from run to run."""
    if codec == "h264":
        return {"x264-params": "cpu-independent=1"}  # its AVX-512 rate control is the cause
    # On frames under two blocks across, x265 can also corrupt memory.
    if short_side < MIN_H265_SIDE:
        raise CfiError(f"H.265 needs sides of {MIN_H265_SIDE} pixels or more. Use h264.")
    small = ":ctu=32:cutree=0" if short_side < 2 * MIN_H265_SIDE else ""
    return {"x265-params": f"log-level=none:pools=none:frame-threads=1{small}"}
