"""Augmentation that is the same on every frame of a clip, and on both clips of a pair."""

import random
from dataclasses import dataclass

import torch
from torch import Tensor

from cfi.base.pixels import to_float, to_uint8
from cfi.settings import AugmentSettings
from cfi.shards.video.degrading import blur, jpeg


@dataclass(frozen=True, kw_only=True)
class Augmentation:
    size: int
    side: int  # the short side before the crop
    corner: tuple[float, float]  # of the crop, as shares of the room that there is
    flip: bool
    jpeg_quality: int | None
    noise_sigma: float | None
    blur: tuple[int, float] | None  # kernel and sigma
    grey: bool
    seed: int

    @classmethod
    def draw(cls, settings: AugmentSettings, *, size: int, seed: int) -> "Augmentation":
        rng = random.Random(seed)
        quality, noise = rng.randint(*settings.jpeg_quality), rng.uniform(*settings.noise_sigma)
        blur = rng.choice((3, 5)), rng.uniform(*settings.blur_sigma)
        return cls(
            size=size,
            side=rng.randint(size, int(size * settings.zoom)),
            corner=(rng.random(), rng.random()),
            flip=rng.random() < settings.flip,
            jpeg_quality=quality if rng.random() < settings.jpeg else None,
            noise_sigma=noise if rng.random() < settings.noise else None,
            blur=blur if rng.random() < settings.blur else None,
            grey=rng.random() < settings.grey,
            seed=seed,
        )

    def __call__(self, clip: Tensor) -> Tensor:
        """uint8 (T, C, H, W) to uint8 (T, C, size, size)."""
        from torchvision.transforms.v2 import functional as vision

        if min(clip.shape[-2:]) != self.side:
            clip = vision.resize(clip, [self.side])
        top, left = (
            int(share * (length - self.size + 1))
            for share, length in zip(self.corner, clip.shape[-2:], strict=True)
        )
        clip = clip[..., top : top + self.size, left : left + self.size]
        if self.flip:
            clip = clip.flip(-1)
        if self.jpeg_quality:
            clip = jpeg(clip, self.jpeg_quality)
        if self.noise_sigma:
            noise = torch.randn(clip.shape[1:], generator=torch.Generator().manual_seed(self.seed))
            clip = to_uint8(to_float(clip) + self.noise_sigma * noise)
        if self.blur:
            clip = blur(clip, self.blur[1], kernel=self.blur[0])
        if self.grey:
            clip = vision.rgb_to_grayscale(clip, num_output_channels=3)
        return clip.contiguous()
