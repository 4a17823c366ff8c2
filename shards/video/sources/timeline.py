"""When each frame of a file is shown, found without trusting its header."""

from collections.abc import Iterable
from dataclasses import dataclass

import av
import numpy as np

from cfi.base.errors import VideoError
from cfi.shards.video.sampling import Times
from cfi.shards.video.sources.base import frame_rate

# These store the time at which a frame is shown. For others FFmpeg guesses it.
_TIMED_FORMATS = {"mov", "matroska", "mpegts", "flv", "nut"}
_DEFAULT_FPS = 25.0
_MAX_CLOCK_GAP_SECONDS = 10


@dataclass(frozen=True)
class Timeline:
    """`times` are seconds from the first frame. `keys` maps keyframes' pts to their dts."""

    times: Times
    duration: float
    fps: float
    origin: int
    keys: dict[int, int | None]
    reordered: bool = False


def format_name(stream: av.VideoStream) -> str:
    return stream.container.format.name.split(",")[0]


def from_packets(stream: av.VideoStream, packets: Iterable[av.Packet]) -> Timeline | None:
    """The timeline without decoding, or None where the timestamps cannot identify the frames."""
    if stream.codec_context.has_b_frames and format_name(stream) not in _TIMED_FORMATS:
        return None
    keys: dict[int, int | None] = {}
    shown: list[int] = []
    last = (-(2**63), 0)
    for packet in packets:
        if packet.pts is None:
            return None
        if packet.is_keyframe:
            if keys and packet.pts <= next(reversed(keys)):
                return None
            keys[packet.pts] = packet.dts
        # What precedes the first keyframe cannot be decoded, and edit lists hide frames.
        if keys and packet.pts >= next(iter(keys)) and not packet.is_discard:
            shown.append(packet.pts)
            last = max(last, (packet.pts, packet.duration or 0))
    ticks = np.unique(shown)
    if not shown or len(ticks) < len(shown):
        return None
    tick = float(stream.time_base or 0)
    times = (ticks - ticks[0]) * tick
    if _clock_jumps(stream, np.diff(times)).any():
        return None
    duration, fps = _length_and_rate(stream, times, last[1] * tick)
    return Timeline(times, duration, fps, int(ticks[0]), keys, bool((np.diff(shown) < 0).any()))


def from_frames(stream: av.VideoStream, frames: Iterable[av.VideoFrame]) -> Timeline:
    """The timeline of frames in the order in which they leave the decoder."""
    stamps = np.array([(frame.pts, frame.duration) for frame in frames], dtype=float)
    if not len(stamps):
        raise VideoError("no frame of it can be decoded")
    pts, lengths = stamps.T * float(stream.time_base or 0)
    # Some files stamp frames in stored order. Sorting mends those, but not a clock that restarts.
    if len(np.unique(pts)) == len(pts) and (np.diff(pts) > -1).all():
        pts = np.sort(pts)
    gaps = np.diff(pts)
    sound = (gaps > 0) & ~_clock_jumps(stream, gaps)
    usual = np.median(gaps[sound]) if sound.any() else 1 / (_stated_rate(stream) or _DEFAULT_FPS)
    lengths = np.where(lengths > 0, lengths, usual)
    times = np.concatenate([[0], np.where(sound, gaps, lengths[:-1]).cumsum()])
    return Timeline(times, *_length_and_rate(stream, times, lengths[-1]), origin=0, keys={})


def _clock_jumps(stream: av.VideoStream, gaps: Times) -> np.ndarray:
    """Broadcast streams may reset their clock. In other formats a long gap is a held frame."""
    return (gaps > _MAX_CLOCK_GAP_SECONDS) & (format_name(stream) in ("mpegts", "mpeg"))


def _stated_rate(stream: av.VideoStream) -> float | None:
    return float(stream.guessed_rate or 0) or None


def _length_and_rate(stream: av.VideoStream, times: Times, last: float) -> tuple[float, float]:
    stated = _stated_rate(stream)
    if last <= 0:
        last = float(np.median(np.diff(times))) if len(times) > 1 else 1 / (stated or _DEFAULT_FPS)
    duration = round(float(times[-1] + last), 9)
    return duration, frame_rate(times, duration, stated)
