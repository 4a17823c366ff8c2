"""Opening a video file safely, and finding its video."""

from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from cfi.base.errors import VideoError
from cfi.shards.video.pictures import MAX_PIXELS, check_size

# Formats that hold their own frames. Playlists, concat scripts and image patterns are not here.
_FORMATS = "mov,matroska,avi,gif,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc,m4v,ivf,obu,nut,dv"
_OPTIONS = {
    "format_whitelist": f"{_FORMATS},yuv4mpegpipe",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_PIXELS),
    "threads": "1",
}
# An MP4's header says all that is needed, so FFmpeg need not decode frames to open it.
_MP4_OPTIONS = {**_OPTIONS, "skip_frame": "all", "analyzeduration": "1"}
# Packets follow each other closely in these. Reading every stream shows up any bytes passed over.
DENSE_FORMATS = ("matroska", "flv")


def open_video(path: Path) -> tuple[InputContainer, av.VideoStream]:
    with path.open("rb") as file:
        options = _MP4_OPTIONS if file.read(8).endswith(b"ftyp") else _OPTIONS
    try:
        container = av.open(f"file:{path}", options=options)
    except av.FFmpegError as error:
        raise VideoError("it is not a video, or it is damaged or cut off") from error
    try:
        return container, _main_stream(container)
    except VideoError:
        container.close()
        raise


def _main_stream(container: InputContainer) -> av.VideoStream:
    """The stream that a player shows: not a cover or a thumbnail, the default, the first."""
    videos = [s for s in container.streams.video if Disposition.attached_pic not in s.disposition]
    if not videos:
        raise VideoError("the file has no video stream")
    main = min(videos, key=lambda s: (s.frames == 1, Disposition.default not in s.disposition))
    if main.codec_context is None:
        raise VideoError("there is no decoder for its codec")
    check_size(main.codec_context.width, main.codec_context.height)
    if format_name(main) not in DENSE_FORMATS:
        for stream in container.streams:
            stream.discard = Discard.default if stream is main else Discard.all
    return main


def format_name(stream: av.VideoStream) -> str:
    return stream.container.format.name.split(",")[0]
