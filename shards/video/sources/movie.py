"""Decoding a video file: only the frames that are needed, or all of them where it takes that."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, dropwhile, groupby
from pathlib import Path

import av
import numpy as np

from cfi.base.errors import VideoError
from cfi.shards.video.pictures import MAX_PIXELS, Picture
from cfi.shards.video.sampling import Times, VideoInfo, on_display
from cfi.shards.video.sources.base import check_duration
from cfi.shards.video.sources.container import open_video
from cfi.shards.video.sources.timeline import Timeline, format_name, from_frames, from_packets


class _LostError(Exception):
    """Seeking did not give the frames that the timestamps promised."""


class Movie:
    def __init__(self, path: Path, threads: int) -> None:
        self._path, self._threads = path, threads
        self._open()
        try:
            self._timeline = self._scan()
            check_duration(self._timeline.duration)
            first = next(self.pictures([0.0]))
        except BaseException:
            self.close()
            raise
        fps, duration = self._timeline.fps, self._timeline.duration
        codec, bit_rate = self._decoder.codec.canonical_name, round(8 * self._bytes / duration)
        self.info = VideoInfo(first.width, first.height, fps, duration, codec, bit_rate)

    def times(self, start: float, end: float) -> Times:
        return self._timeline.times

    def pictures(self, times: Sequence[float]) -> Iterator[Picture]:
        done = 0
        if self._timeline.keys:
            with suppress(_LostError, av.FFmpegError):
                for frame in self._seek_frames(times):
                    yield self._picture(frame)
                    done += 1
                return
            # The timestamps mislead, or the file is damaged. Decoding all of it tells which.
            self._timeline = self._decoded_timeline()
        frames = enumerate(self._all_frames())
        at = -1
        for index in on_display(self._timeline.times, np.array(times[done:])):
            while at < index:
                at, frame = next(frames)
            yield self._picture(frame)

    def count(self) -> int:
        return sum(1 for _ in self._all_frames())

    def close(self) -> None:
        self._container.close()

    def _open(self) -> None:
        self._container, self._stream = open_video(self._path)
        self._decoder = self._stream.codec_context
        tags = {key.lower(): value for key, value in self._stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and self._decoder.name in ("vp8", "vp9"):
            # FFmpeg's own decoders for these leave the alpha channel out.
            name = "libvpx" if self._decoder.name == "vp8" else "libvpx-vp9"
            self._decoder = av.CodecContext.create(name, "r")
        self._decoder.thread_count = self._threads
        self._decoder.thread_type = "AUTO"
        self._decoder.options = {"max_pixels": str(MAX_PIXELS)}

    def _rewind(self) -> None:
        self.close()
        self._open()

    def _packets(self) -> Iterator[av.Packet]:
        return (packet for packet in self._container.demux(self._stream) if packet.size)

    def _weighed_packets(self) -> Iterator[av.Packet]:
        self._bytes = 0
        for packet in self._packets():
            self._bytes += packet.size
            yield packet

    def _scan(self) -> Timeline:
        return from_packets(self._stream, self._weighed_packets()) or self._decoded_timeline()

    def _decoded_timeline(self) -> Timeline:
        frames = self._all_frames()
        return from_frames(self._stream, frames)

    def _picture(self, frame: av.VideoFrame) -> Picture:
        aspect = self._stream.sample_aspect_ratio or self._decoder.sample_aspect_ratio or 1
        return Picture.from_frame(frame, float(aspect))

    def _all_frames(self) -> Iterator[av.VideoFrame]:
        self._rewind()
        return self._checked(self._weighed_packets())

    def _checked(self, packets: Iterator[av.Packet]) -> Iterator[av.VideoFrame]:
        """Decode plainly. Faults before the first good frame are a late start, not damage."""
        count = 0
        for packet in chain(dropwhile(lambda packet: not packet.is_keyframe, packets), [None]):
            try:
                frames = self._decoder.decode(packet)
            except av.InvalidDataError as error:
                if count:
                    raise VideoError(f"the video is damaged after frame {count}") from error
                continue
            for frame in frames:
                if frame.is_corrupt:
                    raise VideoError(f"the video is damaged at frame {count + 1}")
                count += 1
                yield frame

    def _seek_frames(self, times: Sequence[float]) -> Iterator[av.VideoFrame]:
        tick = float(self._stream.time_base or 0)
        keys = list(self._timeline.keys)
        stamps = (self._timeline.origin + round(time / tick) for time in times)
        for key, group in groupby(stamps, lambda pts: keys[bisect_right(keys, pts) - 1]):
            wanted = list(group)
            frames, previous = self._decode_from(key, set(wanted)), key - 1
            for pts in wanted:
                while previous < pts:
                    frame = next(frames, None)
                    if not frame or frame.pts is None or frame.is_corrupt:
                        raise _LostError
                    if not previous < frame.pts <= pts:
                        raise _LostError
                    previous = frame.pts
                assert frame
                yield frame

    def _decode_from(self, key: int, pending: set[int]) -> Iterator[av.VideoFrame]:
        """Frames from a keyframe to the last of `pending`, less those that nothing needs."""
        packets, skips = self._packets_from(key), self._can_skip()
        self._decoder.flush_buffers()
        for packet in chain(packets, [None]):
            if packet is not None:
                unwanted = skips and packet.pts not in pending
                self._decoder.skip_frame = "NONREF" if unwanted else "DEFAULT"
                pending.discard(packet.pts)
            frames = self._decoder.decode(packet)
            if packet is not None and not pending:
                frames += self._decoder.decode(None)
            yield from (frame for frame in frames if frame.pts is None or frame.pts >= key)
            if not pending:
                return

    def _packets_from(self, key: int) -> Iterator[av.Packet]:
        dts = self._timeline.keys[key]
        target = dts if dts is not None and format_name(self._stream) == "mpegts" else key
        for move in (lambda: self._container.seek(target, stream=self._stream), self._rewind):
            with suppress(av.FFmpegError):
                move()
                packets = self._packets()
                found = next((p for p in packets if p.is_keyframe and (p.pts or 0) >= key), None)
                if found is not None and found.pts == key:
                    return chain([found], packets)
        raise _LostError

    def _can_skip(self) -> bool:
        """Whether a frame that the codec marks as no reference can be left undecoded."""
        if not self._timeline.reordered:
            return False
        if self._decoder.name == "hevc":
            # With several temporal layers, higher layers may still refer to such a frame.
            header = self._decoder.extradata or b""
            return len(header) > 21 and header[0] == 1 and (header[21] >> 3) & 7 == 1
        return self._decoder.name in ("h264", "mpeg2video")
