"""Reading and writing video."""

from cfi.shards.video.encoding import write_video
from cfi.shards.video.fingerprints import fingerprint, near_duplicates
from cfi.shards.video.footage import Footage, read_footage, reencode, rescale, retime
from cfi.shards.video.reading import count_frames, probe, read_clip, read_window, read_windows
from cfi.shards.video.repeats import repeated_share
from cfi.shards.video.sampling import Fit, Sampling, VideoInfo, Window, window_starts

__all__ = [
    "Fit",
    "Footage",
    "Sampling",
    "VideoInfo",
    "Window",
    "count_frames",
    "fingerprint",
    "near_duplicates",
    "probe",
    "read_clip",
    "read_footage",
    "read_window",
    "read_windows",
    "reencode",
    "repeated_share",
    "rescale",
    "retime",
    "window_starts",
    "write_video",
]
