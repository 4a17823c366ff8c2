"""Signs that a file is incomplete. FFmpeg reads such files without complaint, as far as it can."""

import os
import struct
from collections.abc import Iterator
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from cfi.base.errors import VideoError
from cfi.shards.video.sampling import Times
from cfi.shards.video.sources.container import DENSE_FORMATS, format_name
from cfi.shards.video.sources.pulse import beat

CUT_OFF = "the file is cut off or damaged before its end"

_MATROSKA_SEGMENT = b"\x18\x53\x80\x67"
_MAX_FRAMING_BYTES = 256  # between two packets


def check_complete(path: Path, stream: av.VideoStream) -> None:
    """Compare the file's length with the one that its format declares."""
    with path.open("rb") as file:
        head, size = file.read(256), file.seek(0, os.SEEK_END)
        file.seek(max(0, size - 204))
        tail = file.read()
    declared = 0
    match format_name(stream):
        case "mov" if len(stream.index_entries):
            last = stream.index_entries[len(stream.index_entries) - 1]
            declared = max(last.pos + last.size, _fragments_end(path, size))
        case "avi":
            length = int.from_bytes(head[4:8], "little")
            declared = 0 if length == 2**32 - 1 else length
        case "matroska":
            declared = _segment_end(head)
        case "mpegts" if b"G" not in (tail[-188:-187], tail[:1]) and any(tail):
            raise VideoError(CUT_OFF)  # its packets start with G and have 188 or 204 bytes
        case "gif" if b"\0;" not in tail and not tail.endswith(b"\0"):
            raise VideoError(CUT_OFF)  # a frame ends with a zero, and the file with a semicolon
    if size < declared:
        raise VideoError(CUT_OFF)


def _fragments_end(path: Path, size: int) -> int:
    """Where the boxes of a fragmented MP4 end; 0 for a plain MP4, whose index lists every frame."""
    end, fragmented = 0, False
    with path.open("rb") as file:
        while end + 8 <= size:
            file.seek(end)
            length, kind, long_length = struct.unpack(">I4sQ", file.read(16).ljust(16, b"\0"))
            length = long_length if length == 1 else length
            fragmented |= kind == b"moof"
            if length < 8:
                break
            end += length
    return end if fragmented else 0


def _segment_end(head: bytes) -> int:
    """Where a Matroska file says that it ends; 0 for a live recording, which does not say."""
    before, _, rest = head.partition(_MATROSKA_SEGMENT)
    if not rest or not rest[0]:
        return 0
    width = 9 - rest[0].bit_length()
    unknown = 2 ** (7 * width) - 1
    length = int.from_bytes(rest[:width]) & unknown
    return 0 if length == unknown else len(before) + len(_MATROSKA_SEGMENT) + width + length


class Survey:
    """One pass over a file's video packets, which weighs them and notes what FFmpeg passed over."""

    def __init__(self, container: InputContainer, stream: av.VideoStream) -> None:
        self.bytes = 0
        self._skipped = self._short = False
        self.packets = self._read(container, stream)

    def _read(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        dense, end = format_name(stream) in DENSE_FORMATS, 0
        for packet in container.demux():
            beat()
            if dense and packet.pos is not None:
                self._skipped |= 0 < end < packet.pos - _MAX_FRAMING_BYTES
                extras = sum(side.data_size for side in packet.iter_sidedata())
                end = max(end, packet.pos) + packet.size + extras
            if packet.size and packet.stream_index == stream.index:
                self.bytes += packet.size
                self._short = packet.is_corrupt
                self._skipped |= packet.is_corrupt
                yield packet

    def finish(self, times: Times | None) -> None:
        """Read what is left, and raise if frames are missing. `times` are those that were found."""
        for _ in self.packets:
            pass
        if self._short:
            raise VideoError(CUT_OFF)
        if self._skipped and times is not None and len(gaps := np.diff(times)):
            holes = np.flatnonzero(gaps > 1.5 * np.median(gaps))
            if len(holes):
                raise VideoError(f"the video is damaged after {times[holes[0]]:.2f} s")
