"""From one video to samples that hold its original windows."""

from cfi.generation.videos import Video
from cfi.shards.store import ORIGINAL, Record, Sample, View
from cfi.shards.video import Sampling, Window, fingerprint, read_windows


def read_samples(video: Video, sampling: Sampling, *, windows: int) -> list[Sample]:
    read = read_windows(video.entry.path, sampling, limit=windows)
    return [_sample(video, index, window, sampling) for index, window in enumerate(read)]


def _sample(video: Video, index: int, window: Window, sampling: Sampling) -> Sample:
    entry, info = video.entry, window.info
    record = Record(
        video=video.identity,
        window=index,
        file=entry.name,
        label=1 if entry.label else 0,
        source=entry.source,
        group=video.group,
        caption=entry.caption,
        width=info.width,
        height=info.height,
        fps=info.fps,
        duration=info.duration,
        codec=info.codec,
        bit_rate=info.bit_rate,
        times=window.times,
        fingerprint=fingerprint(window.pixels),
        views={},
    )
    frames, channels, height, width = window.pixels.shape
    view = View(
        role="generated" if entry.label else "real",
        shape=(frames, channels, height, width),
        crop=sampling.fit,
    )
    sample = Sample(record, {})
    sample.add(ORIGINAL, view, window.pixels)
    return sample
