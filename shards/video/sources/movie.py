"""A video file as a source, by the cheapest way that gives the right frames."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import av
import numpy as np

from cfi.shards.video.pictures import Picture
from cfi.shards.video.sampling import Times, VideoInfo, on_display
from cfi.shards.video.sources.base import check_duration, frame_rate
from cfi.shards.video.sources.container import format_name
from cfi.shards.video.sources.damage import Survey, check_complete
from cfi.shards.video.sources.decoder import Decoder, LostError
from cfi.shards.video.sources.timeline import Timeline, from_frames, from_packets, stated_rate

LONG_FRAMES = 512
_MARGIN_SECONDS = 1.0


class Movie:
    """Timestamps come from the ends of a long MP4, else from all packets, else from decoding."""

    def __init__(self, path: Path, rough: bool) -> None:
        self._decoder = Decoder(path, rough)
        self._partial = False
        self._info: VideoInfo | None = None
        try:
            check_complete(path, self._decoder.stream)
            self.duration, self._fps, self._bytes = self._scan_ends() or self._scan_all()
            check_duration(self.duration)
        except BaseException:
            self.close()
            raise
        self._beginning = self._timeline

    @property
    def info(self) -> VideoInfo:
        """Only a decoded frame tells the displayed size. A read from 0 gets it at no cost."""
        return self._info or self._describe(next(self._pictures([0.0], self._beginning)))

    def times(self, start: float, end: float) -> Times:
        if self._partial:
            if part := self._scan_part(start, end):
                self._timeline = part
            else:
                self._decoder.rewind()
                self._scan_all()
        return self._timeline.times

    def pictures(self, times: Sequence[float]) -> Iterator[Picture]:
        if times[0] > 0:
            self._info = self.info
        for picture in self._pictures(times, self._timeline):
            self._describe(picture)
            yield picture

    def count(self) -> int:
        return sum(1 for _ in self._decoder.all_frames())

    def close(self) -> None:
        self._decoder.container.close()

    def _describe(self, first: Picture) -> VideoInfo:
        if not self._info:
            codec = self._decoder.stream.codec_context.codec.canonical_name
            rate = round(8 * self._bytes / self.duration)
            self._info = VideoInfo(first.width, first.height, self._fps, self.duration, codec, rate)
        return self._info

    def _pictures(self, times: Sequence[float], timeline: Timeline) -> Iterator[Picture]:
        done = 0
        if timeline.keys:
            with suppress(LostError, av.FFmpegError):
                for frame in self._decoder.frames_at(times, timeline):
                    yield self._decoder.picture(frame)
                    done += 1
                return
            # The timestamps mislead, or the file is damaged. Decoding all of it tells which.
            timeline = self._timeline = self._decoded_timeline()
            self._partial = False
        frames, at = self._decoder.all_frames(), -1
        for index in on_display(timeline.times, np.array(times[done:])):
            if index > at:
                frame, at = next(islice(frames, index - at - 1, None)), index
            yield self._decoder.picture(frame)

    def _scan_all(self) -> tuple[float, float, int]:
        """Duration, frame rate and bytes of video, from every packet."""
        survey = Survey(self._decoder.container, self._decoder.stream)
        timeline = from_packets(self._decoder.stream, survey.packets)
        survey.finish(timeline.times if timeline else None)
        self._timeline, self._partial = timeline or self._decoded_timeline(), False
        return self._timeline.duration, self._timeline.fps, survey.bytes

    def _scan_ends(self) -> tuple[float, float, int] | None:
        """The same for a long MP4, from its index and its first and last packets alone."""
        stream = self._decoder.stream
        if format_name(stream) != "mov" or not stream.frames >= len(stream.index_entries):
            return None
        entries = [(e.timestamp, e.size) for e in stream.index_entries if not e.is_discard]
        if len(entries) < LONG_FRAMES:
            return None
        stamps, sizes = np.array(entries).T
        times = (stamps - stamps[0]) * float(stream.time_base or 0)
        first_packets = takewhile(_until(stream, stamps[0], 0), self._decoder.packets())
        if head := from_packets(stream, first_packets):
            self._timeline = head
            if tail := self._scan_part(times[-1], math.inf):
                self._partial = True
                fps = frame_rate(times, tail.duration, stated_rate(stream))
                return tail.duration, fps, int(sizes.sum())
        self._decoder.rewind()
        return None

    def _scan_part(self, start: float, end: float) -> Timeline | None:
        stream, origin = self._decoder.stream, self._timeline.origin
        before = max(0, start - _MARGIN_SECONDS) / (stream.time_base or 1)
        self._decoder.container.seek(origin + round(before), stream=stream)
        packets = takewhile(_until(stream, origin, end), self._decoder.packets())
        part = from_packets(stream, packets, origin)
        return part if part and part.times[0] <= start else None

    def _decoded_timeline(self) -> Timeline:
        stamps = [(frame.pts, frame.duration) for frame in self._decoder.all_frames()]
        return from_frames(self._decoder.stream, stamps)


def _until(stream: av.VideoStream, origin: int, seconds: float) -> Callable[[av.Packet], bool]:
    """A test that holds for packets up to safely past the last one shown by `seconds`."""
    last = origin + (seconds + _MARGIN_SECONDS) / float(stream.time_base or 1)
    return lambda packet: (packet.dts or 0) <= last
