"""The faithful order: a VAE sees consecutive frames at a generator's size, then codecs follow."""

import random
from itertools import islice
from pathlib import Path

from torch import Tensor

from cfi.base.errors import VideoError
from cfi.base.seeds import seed_for
from cfi.generation.videos import sampling_for
from cfi.settings import Settings
from cfi.shards.video import Footage, read_footage, retime
from cfi.shards.video.chain import Chain
from cfi.shards.video.pictures import Renderer


def as_generated(path: Path, window: int, settings: Settings, seed: int) -> Footage:
    """A window at a generator's size and rate. Neither is ever raised."""
    sampling, faithful = sampling_for(settings), settings.faithful
    windows = read_footage(path, sampling, limit=settings.shards.windows)
    if (footage := next(islice(windows, window, None), None)) is None:
        raise VideoError("it changed while it was read")
    footage = retime(footage, min(faithful.fps, footage.info.fps))
    info = footage.info
    short = min(info.width, info.height)
    side = min(short, random.Random(seed_for(seed, "size")).choice(faithful.sizes))
    width, height = (round(length * side / short) for length in (info.width, info.height))
    if sampling.fit != "squash":  # the rest is cropped away in the end
        width = height = side
    renderer = Renderer()
    return footage.showing([renderer.cover(frame, width, height) for frame in footage.frames])


def draw_chain(settings: Settings, seed: int) -> Chain:
    own = settings.faithful
    return Chain.draw(
        seed_for(seed, "chain"),
        scale=own.scale,
        repeats=own.repeats,
        codecs=own.codecs,
        crf=own.crf,
    )


def as_posted(footage: Footage, pixels: Tensor, chain: Chain, settings: Settings) -> Tensor:
    """uint8 `pixels` in place of the footage's frames, through the chain, and then sampled."""
    frames = list(pixels.permute(0, 2, 3, 1).contiguous().numpy())
    return chain(footage.showing(frames)).window(sampling_for(settings)).pixels
