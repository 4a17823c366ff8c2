"""Opening a video file safely, and finding its video."""

from pathlib import Path

import av
from av.container import InputContainer
from av.stream import Discard, Disposition

from cfi.base.errors import VideoError
from cfi.shards.video.pictures import MAX_PIXELS, check_size

CUT_OFF = "the file is cut off before its end"

# Formats that hold their own frames. Playlists, concat scripts and image patterns are not here.
_FORMATS = "mov,matroska,avi,gif,mpegts,mpeg,mpegvideo,flv,asf,ogg,mxf,h264,hevc,m4v,ivf,obu,nut,dv"
_OPTIONS = {
    "format_whitelist": f"{_FORMATS},yuv4mpegpipe",
    "protocol_whitelist": "file",
    "max_pixels": str(MAX_PIXELS),
    "threads": "1",
}


def open_video(path: Path) -> tuple[InputContainer, av.VideoStream]:
    try:
        container = av.open(f"file:{path}", options=_OPTIONS, metadata_errors="replace")
    except av.FFmpegError as error:
        if isinstance(error, PermissionError):
            raise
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
    check_size(main.width, main.height)
    for stream in container.streams:
        if stream is not main:
            stream.discard = Discard.all
    return main
