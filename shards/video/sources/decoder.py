"""Frames from a video file: all of them, or chosen ones for the least work."""

from bisect import bisect_right
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, dropwhile, groupby
from pathlib import Path

import av
from av.video.frame import PictureType

from cfi.base.errors import VideoError
from cfi.shards.video.pictures import MAX_PIXELS, Picture
from cfi.shards.video.sources.container import format_name, open_video
from cfi.shards.video.sources.pulse import beat
from cfi.shards.video.sources.timeline import Timeline


class LostError(Exception):
    """Seeking did not give the frames that the timestamps promised."""


class Decoder:
    """An open file and its codec. It serves one reader at a time."""

    def __init__(self, path: Path, rough: bool) -> None:
        self._path, self._rough = path, rough
        self._open()

    def _open(self) -> None:
        self.container, self.stream = open_video(self._path)
        codec = self.stream.codec_context
        tags = {key.lower(): value for key, value in self.stream.metadata.items()}
        if tags.get("alpha_mode") == "1" and codec.name in ("vp8", "vp9"):
            # FFmpeg's own decoders for these leave the alpha channel out.
            codec = av.CodecContext.create("libvpx" if codec.name == "vp8" else "libvpx-vp9", "r")
        codec.thread_count = 1  # with more, FFmpeg marks a damaged frame as such only at times
        codec.options = {"max_pixels": str(MAX_PIXELS)}
        if codec.name == "hevc":  # it marks no frame as corrupt, and by default hides its errors
            codec.options["err_detect"] = "explode"
        if self._rough:
            codec.options["skip_loop_filter"] = "all"
        self._codec = codec

    def rewind(self) -> None:
        self.container.close()
        self._open()

    def packets(self) -> Iterator[av.Packet]:
        return _filled(self.container.demux(self.stream))

    def picture(self, frame: av.VideoFrame) -> Picture:
        aspect = self.stream.sample_aspect_ratio or self._codec.sample_aspect_ratio or 1
        return Picture.from_frame(frame, float(aspect))

    def all_frames(self) -> Iterator[av.VideoFrame]:
        """Decode plainly. Packets before the first keyframe are a late start, not damage."""
        self.rewind()
        count = 0
        packets = dropwhile(lambda packet: not packet.is_keyframe, self.packets())
        for packet in chain(packets, [None]):
            try:
                frames = self._codec.decode(packet)
            except av.FFmpegError as error:
                # FFmpeg forgets a size that is over `max_pixels`.
                if not self.stream.codec_context.width:
                    raise VideoError(
                        f"its frame size is missing or over the limit of {MAX_PIXELS:,} pixels"
                    ) from error
                raise VideoError(f"the video is damaged near frame {count + 1}") from error
            for frame in frames:
                count += 1
                if frame.is_corrupt:
                    raise VideoError(f"the video is damaged near frame {count}")
                yield frame

    def frames_at(self, times: Sequence[float], timeline: Timeline) -> Iterator[av.VideoFrame]:
        """Seek to the keyframe before each of the rising `times`, and decode up to it."""
        tick, keys = float(self.stream.time_base or 0), list(timeline.keys)
        stamps = (timeline.origin + round(time / tick) for time in times)
        for key, group in groupby(stamps, lambda pts: keys[bisect_right(keys, pts) - 1]):
            wanted = list(group)
            frames, previous = self._decode_from(key, set(wanted), timeline), key - 1
            for pts in wanted:
                for frame in frames:
                    if frame.pts is None or frame.is_corrupt or not previous < frame.pts <= pts:
                        raise LostError
                    previous = frame.pts
                    if previous == pts:
                        yield frame
                        break
                else:
                    raise LostError

    def _decode_from(
        self, key: int, pending: set[int], timeline: Timeline
    ) -> Iterator[av.VideoFrame]:
        """Frames from a keyframe on, less those that none of `pending` needs."""
        packets = self._packets_from(key, timeline.keys[key])
        codec, skips = self._codec, timeline.reordered and self._marks_references()
        codec.flush_buffers()
        for packet in chain(packets, [None]):
            # Once the last wanted packet is in, drain the codec instead of feeding it more. That
            # would hide the fault of a file whose timestamps ignore its B-frames.
            if timeline.reordered and not pending:
                packet = None
            if packet is not None:
                codec.skip_frame = "NONREF" if skips and packet.pts not in pending else "DEFAULT"
                pending.discard(packet.pts)
            for frame in codec.decode(packet):
                if (
                    frame.pict_type == PictureType.B
                    and codec.has_b_frames
                    and not timeline.reordered
                ):
                    raise LostError
                # In an open GOP, some frames that follow a keyframe belong to the one before.
                if frame.pts is None or frame.pts >= key:
                    yield frame
            if packet is None:
                return

    def _packets_from(self, key: int, dts: int | None) -> Iterator[av.Packet]:
        target = dts if dts is not None and format_name(self.stream) in ("mpegts", "flv") else key
        seek = partial(self.container.seek, target, stream=self.stream)
        for move in (seek, self.rewind):
            with suppress(av.FFmpegError):
                move()
                packets = self.packets()
                found = next((p for p in packets if p.is_keyframe and (p.pts or 0) >= key), None)
                if found is not None and found.pts == key:
                    return chain([found], packets)
        raise LostError

    def _marks_references(self) -> bool:
        """Whether a frame that the codec marks as no reference can be left undecoded."""
        if self._codec.name == "hevc":
            # With several temporal layers, a higher one may still refer to such a frame.
            header = self._codec.extradata or b""
            return len(header) > 21 and header[0] == 1 and (header[21] >> 3) & 7 == 1
        return self._codec.name in ("h264", "mpeg2video")


def _filled(packets: Iterator[av.Packet]) -> Iterator[av.Packet]:
    for packet in packets:
        beat()
        if packet.size:
            yield packet
