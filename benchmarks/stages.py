"""The stages that only Python calls: reading and fusion."""

from collections.abc import Iterator
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import av
import baseline
import torch
from footage import CAMERA, looped, video
from race import one_thread, race, row
from torch import Tensor

import cfi


def rows(name: str, folder: Path, device: torch.device) -> list[str]:
    return list({"read": read, "fuse": fuse}[name](folder, device))


def read(folder: Path, _: torch.device) -> Iterator[str]:
    """Every side has one thread, as in a loader's worker. More cores serve more workers.

    The limit is decoding the frames that the wanted ones rest on, and nothing else.
    """
    long = looped(video(folder / "8.mp4", 720, seconds=8), folder / "long.mp4", 75)
    inputs = [(f"{height}p", video(folder / f"{height}.mp4", height), 0) for height in (240, 720)]
    inputs += [("720p, in minute 5 of 10", long, 302), ("4K", video(folder / "4k.mp4", 2160), 0)]
    for name, path, start in inputs:
        sides = [partial(cfi.read_clip, path, start=start), partial(_bare_decoding, path, start)]
        peers = {"pytorchvideo": partial(baseline.read_clip, path, start)}
        if find_spec("torchcodec"):
            peers["torchcodec"] = partial(_torchcodec, path, start)
        with one_thread():
            ours, bare, *theirs = race(*sides, *peers.values(), rounds=2 if name == "4K" else 4)
        for peer, timed in zip(peers, theirs, strict=True):
            yield row(f"Read a clip, {name}, against {peer}", timed, ours, limit=bare.seconds)


def _torchcodec(path: Path, start: float) -> Tensor:
    """With its quicker way of seeking."""
    from torchcodec.decoders import VideoDecoder

    decoder = VideoDecoder(path, seek_mode="approximate", num_ffmpeg_threads=1)
    return baseline.fit(decoder.get_frames_played_at([start + i / 4 for i in range(8)]).data)


def _bare_decoding(path: Path, start: float) -> None:
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        stream.codec_context.thread_count = 1
        stream.codec_context.skip_frame = "NONREF"
        container.seek(round(start * av.time_base))
        for frame in container.decode(stream):
            if frame.time >= start + 1.75:
                return


def fuse(_: Path, device: torch.device) -> Iterator[str]:
    """The limit is the three FFTs."""
    for count in (1, 8):
        clips = [cfi.read_clip(CAMERA, start=start) for start in range(count)]
        real = torch.stack(clips).to(device) / 255
        other = (real + 0.02 * torch.randn_like(real)).clamp(0, 1)

        def transforms(real: Tensor = real, other: Tensor = other) -> None:
            for first, second in zip(real, other, strict=True):
                torch.fft.rfftn(first, dim=(0, 2, 3))
                torch.fft.irfftn(torch.fft.rfftn(second, dim=(0, 2, 3)), dim=(0, 2, 3))

        sides = (
            partial(f, real, other, high_fraction=0.3, blend=0.2) for f in (baseline.fuse, cfi.fuse)
        )
        plain, ours, bare = race(*sides, transforms, rounds=8)
        yield row(f"Fuse {count} × 8 × 224²", plain, ours, limit=bare.seconds)
