"""From one video to samples that hold its original windows."""

from dataclasses import replace

from cfi.generation.videos import Video
from cfi.settings.clips import ShardSettings
from cfi.shards.store import NATIVE, ORIGINAL, Record, Sample, View
from cfi.shards.video import Sampling, Window, fingerprint, read_windows


def read_samples(video: Video, sampling: Sampling, settings: ShardSettings) -> list[Sample]:
    read = read_windows(video.entry.path, sampling, limit=settings.windows)
    samples = [_sample(video, index, window, sampling) for index, window in enumerate(read)]
    if settings.native:
        close = replace(sampling, fit="native")
        read = read_windows(video.entry.path, close, limit=settings.windows)
        for sample, window in zip(samples, read, strict=False):
            sample.add(
                NATIVE, replace(sample.record.views[ORIGINAL], crop=close.fit), window.pixels
            )
    return samples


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
