"""What sharing does to a video, applied to a clip that has already been sampled."""

import random
from dataclasses import replace
from io import BytesIO

import numpy as np
import torch
from PIL import Image, ImageFilter
from torch import Tensor

from cfi.shards.video.footage import Footage, reencode, rescale
from cfi.shards.video.pictures import Picture
from cfi.shards.video.reading import as_clip
from cfi.shards.video.sampling import VideoInfo

_FPS = 24  # that the encoder is told of, so that a CRF has its usual strength


def jpeg(clip: Tensor, quality: int) -> Tensor:
    """uint8 (T, C, H, W), after a round trip through JPEG."""
    frames = []
    for frame in clip.permute(0, 2, 3, 1).contiguous().numpy():
        file = BytesIO()
        Image.fromarray(frame).save(file, "JPEG", quality=quality)
        frames.append(np.asarray(Image.open(file)))
    return as_clip(frames)


def blur(clip: Tensor, sigma: float, *, kernel: int) -> Tensor:
    from torchvision.transforms.v2.functional import gaussian_blur

    return gaussian_blur(clip, [kernel, kernel], [sigma, sigma])


def denoise(clip: Tensor, radius: int) -> Tensor:
    """A median filter, which takes grain away and leaves edges."""
    median = ImageFilter.MedianFilter(2 * radius + 1)
    frames = clip.permute(0, 2, 3, 1).contiguous().numpy()
    return as_clip([np.asarray(Image.fromarray(frame).filter(median)) for frame in frames])


def degrade(clip: Tensor, seed: int) -> Tensor:
    """A random chain of repeated frames, blur, a smaller size and compression. The shape stays."""
    rng = random.Random(seed)
    if rng.random() < 0.2:
        clip = clip[torch.arange(len(clip)) // 2 * 2]
    if rng.random() < 0.25:
        clip = blur(clip, rng.uniform(0.4, 1.2), kernel=5)
    whole = _as_footage(clip)
    footage = rescale(whole, rng.uniform(0.45, 1)) if rng.random() < 0.6 else whole
    if rng.random() < 0.25:
        return jpeg(replace(footage, info=whole.info).pixels, rng.randint(50, 90))
    footage = reencode(footage, codec="h264", crf=rng.uniform(20, 36))
    return replace(footage, info=whole.info).pixels


def _as_footage(clip: Tensor) -> Footage:
    count, _, height, width = clip.shape
    frames = tuple(map(Picture.from_pixels, clip.permute(0, 2, 3, 1).contiguous().numpy()))
    times, duration = tuple(i / _FPS for i in range(count)), count / _FPS
    return Footage(
        frames, times, times, 0, duration, VideoInfo(width, height, _FPS, duration, "", None)
    )
