"""What all autoencoders share: one layout, one value range, and padding to their shape rule."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import nan
from typing import Self

import torch
from torch import Tensor, nn


@dataclass(frozen=True)
class Lengths:
    """The lengths `first`, `first + step`, ... that an axis keeps through a round trip."""

    first: int
    step: int

    def at_least(self, length: int) -> int:
        return max(self.first, length + (self.first - length) % self.step)


def multiples(step: int) -> Lengths:
    return Lengths(step, step)


@dataclass(frozen=True)
class ShapeRule:
    frames: Lengths
    height: Lengths
    width: Lengths

    @classmethod
    def square(cls, frames: Lengths, stride: int) -> Self:
        """At least 2 × 2 latents: reflection padding and group norms fail on a single one."""
        return cls(frames, Lengths(2 * stride, stride), Lengths(2 * stride, stride))

    def pad(self, clips: Tensor) -> Tensor:
        """Repeat the last frame, row and column of (B, T, C, H, W) clips until they fit."""
        for dim, lengths in ((1, self.frames), (3, self.height), (4, self.width)):
            length = clips.shape[dim]
            if (padded := lengths.at_least(length)) > length:
                index = torch.arange(padded, device=clips.device).clamp(max=length - 1)
                clips = clips.index_select(dim, index)
        return clips


class Autoencoder(nn.Module):
    """A frozen round trip. Subclasses give `round_trip`, for clips that obey `rule`."""

    per_frame = False  # whether every frame is reconstructed on its own
    batch_pixels = 2**21  # how much goes through an accelerator at once; 41 frames of 224²
    _like: Tensor

    def __init__(self, network: nn.Module, rule: ShapeRule, dtype: torch.dtype) -> None:
        super().__init__()
        self.network = network
        self.rule = rule
        # Follows `.to(...)`. A parameter would not tell: some layers are pinned to float32.
        self.register_buffer("_like", torch.empty(0, dtype=dtype), persistent=False)
        self.requires_grad_(False).eval()

    @property
    def device(self) -> torch.device:
        return self._like.device

    @property
    def dtype(self) -> torch.dtype:
        return self._like.dtype

    def train(self, mode: bool = True) -> Self:
        return super().train(False)

    def round_trip(self, clips: Tensor, captions: Sequence[str]) -> Tensor:
        """Float32 (B, T, C, H, W) in [0, 1] to the same, in any precision and not yet clamped."""
        raise NotImplementedError

    @torch.no_grad()
    def forward(self, clips: Tensor, captions: Sequence[str] | None = None) -> Tensor:
        """Reconstruct float (B, T, 3, H, W) clips in [0, 1], of any length and size.

        Returns float32 of the same shape and on the same device, in [0, 1]. Frame t shows frame t.
        An overflow comes out as NaN. Only caption-conditioned models read `captions`, one a clip.
        """
        if clips.ndim != 5 or clips.shape[2] != 3 or not clips.is_floating_point():
            raise ValueError(
                f"Expected float (B, T, 3, H, W) clips, got {clips.dtype} {tuple(clips.shape)}."
            )
        if captions is not None and (isinstance(captions, str) or len(captions) != len(clips)):
            raise ValueError(f"Expected a list of {len(clips)} captions, one for each clip.")
        result = torch.empty(clips.shape, dtype=torch.float32, device=clips.device)
        if not clips.numel():
            return result

        items, outputs = clips, result
        if self.per_frame:
            items, outputs = (x.flatten(0, 1).unsqueeze(1) for x in (clips, result))
        if self.per_frame or captions is None:
            captions = [""] * len(items)
        size = self._batch_size(items)
        with torch.autocast(self.device.type, enabled=False):
            for start in range(0, len(items), size):
                part = slice(start, start + size)
                outputs[part] = self._fitted(items[part], captions[part])
        # Clamping alone would pass an infinity off as a white pixel.
        return result.nan_to_num_(nan, nan, nan).clamp_(0, 1)

    def _batch_size(self, clips: Tensor) -> int:
        if self.device.type == "cpu":
            return 1  # a batch falls out of the cache, and is slower
        pixels = self.rule.pad(clips[:1].to("meta"))[0, :, 0].numel()
        return max(1, self.batch_pixels // pixels)

    def _fitted(self, clips: Tensor, captions: Sequence[str]) -> Tensor:
        _, frames, _, height, width = clips.shape
        padded = self.rule.pad(clips.to(self.device, torch.float32))
        output = self.round_trip(padded, captions)
        if output.shape != padded.shape:
            raise RuntimeError(
                f"{type(self.network).__name__} turned {tuple(padded.shape)} into "
                f"{tuple(output.shape)}: these weights do not follow the shape rule of their class."
            )
        return output[:, :frames, :, :height, :width]


def channels_last(network: nn.Module) -> nn.Module:
    """Lay out the 2-D convolutions for speed. 3-D ones stay: they get several times slower."""
    for module in network.modules():
        if isinstance(module, nn.Conv2d):
            module.weight.data = module.weight.data.contiguous(memory_format=torch.channels_last)
    return network
