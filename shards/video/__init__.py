"""Reading and writing video. Names load on first use, so that decoding workers import no torch."""

from typing import TYPE_CHECKING

from cfi.base.lazy import lazy_names

if TYPE_CHECKING:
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
_NAMES = {
    "encoding": ("write_video",),
    "fingerprints": ("fingerprint", "near_duplicates"),
    "footage": ("Footage", "read_footage", "reencode", "rescale", "retime"),
    "reading": ("count_frames", "probe", "read_clip", "read_window", "read_windows"),
    "repeats": ("repeated_share",),
    "sampling": ("Fit", "Sampling", "VideoInfo", "Window", "window_starts"),
}
__getattr__ = lazy_names(__name__, {name: at for at, names in _NAMES.items() for name in names})
