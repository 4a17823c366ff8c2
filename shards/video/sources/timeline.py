"""When each frame of a file is shown, found without trusting its header."""

from collections.abc import Iterable
from dataclasses import dataclass

import av
import numpy as np

from cfi.base.errors import VideoError
from cfi.shards.video.sampling import Times
from cfi.shards.video.sources.base import frame_rate
from cfi.shards.video.sources.container import format_name

# These store the time at which a frame is shown. For others FFmpeg guesses it.
_TIMED_FORMATS = {"mov", "matroska", "mpegts", "flv", "nut"}
_DEFAULT_FPS = 25.0
_MAX_CLOCK_GAP_SECONDS = 10


@dataclass(frozen=True)
class Timeline:
    """`times` are seconds from the first frame. Its pts is `origin`, and `duration` is the end.

    `keys` maps keyframes' pts to their dts, and is empty where frames cannot be sought.
    `reordered` says that frames are stored out of display order.
    """

    times: Times
    duration: float
    fps: float
    origin: int
    keys: dict[int, int | None]
    reordered: bool = False


def from_packets(
    stream: av.VideoStream, packets: Iterable[av.Packet], origin: int | None = None
) -> Timeline | None:
    """The timeline without decoding, or None where the timestamps cannot identify the frames.

    If `packets` are only a part of the file, `origin` is the pts of the file's first frame.
    """
    if stream.codec_context.has_b_frames and format_name(stream) not in _TIMED_FORMATS:
        return None
    keys: dict[int, int | None] = {}
    shown: list[int] = []
    first_key, last = 2**63, (-(2**63), 0)
    for packet in packets:
        if packet.pts is None:
            return None
        if packet.is_keyframe:
            if keys and packet.pts <= next(reversed(keys)):
                return None
            keys[packet.pts] = packet.dts
            first_key = min(first_key, packet.pts)
        # What precedes the first keyframe cannot be decoded, and edit lists hide frames.
        if packet.pts >= first_key and not packet.is_discard:
            shown.append(packet.pts)
            last = max(last, (packet.pts, packet.duration or 0))
    ticks = np.unique(shown)
    if not shown or len(ticks) < len(shown):
        return None
    tick = float(stream.time_base or 0)
    origin = int(ticks[0]) if origin is None else origin
    times = (ticks - origin) * tick
    if _clock_jumps(stream, np.diff(times)).any():
        return None
    duration, fps = _length_and_rate(stream, times, last[1] * tick)
    return Timeline(times, duration, fps, origin, keys, bool((np.diff(shown) < 0).any()))


def from_frames(stream: av.VideoStream, stamps: list[tuple[int | None, int]]) -> Timeline:
    """The timeline from each frame's pts and duration, in the order in which they were decoded."""
    if not stamps:
        raise VideoError("no frame of it can be decoded")
    pts, lengths = np.array(stamps, dtype=float).T * float(stream.time_base or 0)
    # Some files stamp frames in stored order. Sorting mends those, but not a clock that restarts.
    if len(np.unique(pts)) == len(pts) and (np.diff(pts) > -1).all():
        pts = np.sort(pts)
    gaps = np.diff(pts)
    sound = (gaps > 0) & ~_clock_jumps(stream, gaps)
    usual = np.median(gaps[sound]) if sound.any() else 1 / (stated_rate(stream) or _DEFAULT_FPS)
    lengths = np.where(lengths > 0, lengths, usual)
    times = np.concatenate([[0], np.where(sound, gaps, lengths[:-1]).cumsum()])
    return Timeline(times, *_length_and_rate(stream, times, lengths[-1]), origin=0, keys={})


def _clock_jumps(stream: av.VideoStream, gaps: Times) -> np.ndarray:
    """Broadcast streams may reset their clock. In other formats a long gap is a held frame."""
    return (gaps > _MAX_CLOCK_GAP_SECONDS) & (format_name(stream) in ("mpegts", "mpeg"))


def stated_rate(stream: av.VideoStream) -> float | None:
    return float(stream.guessed_rate or 0) or None


def _length_and_rate(stream: av.VideoStream, times: Times, last: float) -> tuple[float, float]:
    stated = stated_rate(stream)
    if last <= 0:
        last = float(np.median(np.diff(times))) if len(times) > 1 else 1 / (stated or _DEFAULT_FPS)
    duration = round(float(times[-1] + last), 9)
    return duration, frame_rate(times, duration, stated)
