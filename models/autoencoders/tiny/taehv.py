"""TAEHV, which compresses time as well as space, with its base, wide and super decoders."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn

from cfi.models.autoencoders.registry import TaehvSpec
from cfi.models.autoencoders.tiny.layers import (
    MemoryBlock,
    SoftClamp,
    TimeGrow,
    TimePool,
    conv,
    memory_block,
    pointwise,
    stream,
    with_relus,
)

_CHUNK_DROPPED_LATENTS = 3


class Taehv(nn.Module):
    """`widths` are those of the decoder's three stages and of its last layer's input."""

    def __init__(self, spec: TaehvSpec, encoder_width: int, widths: Sequence[int]) -> None:
        super().__init__()
        self.spec = spec
        pixels = 3 * spec.patch**2
        strides = (2, 2, spec.time_factor // 4)
        self.encoder = _encoder(pixels, encoder_width, spec.latent_channels, strides)
        decoder = _super_decoder if spec.decoder == "super" else _decoder
        self.decoder = decoder(spec, widths, strides[::-1]).append(conv(widths[-1], pixels))

    def forward(self, frames: list[Tensor]) -> Iterator[Tensor]:
        """The number of frames must obey `spec.frames`."""
        spec = self.spec
        warm_up = spec.time_factor - 1  # the decoder's first frames show no moment of the clip
        encoder = [nn.PixelUnshuffle(spec.patch), *self.encoder]
        if spec.chunked:
            size = spec.frames[1]
            frames = frames + frames[-1:] * (-len(frames) % size)
            lead = [torch.zeros_like(frames[0])] * warm_up
            chunks = [lead + frames[start : start + size] for start in range(0, len(frames), size)]
            latents = [latent for chunk in chunks for latent in stream(encoder, chunk)]
            del latents[-_CHUNK_DROPPED_LATENTS:]
        else:
            size = len(frames)
            latents = list(stream(encoder, frames + frames[-1:] * warm_up))

        # Nothing is remembered after the last time layer, so warm-up frames can end there.
        layers = [*self.decoder, nn.PixelShuffle(spec.patch)]
        split = 1 + max(i for i, layer in enumerate(layers) if isinstance(layer, TimeGrow))
        grown = enumerate(stream(layers[:split], latents))
        return stream(layers[split:], (x for i, x in grown if i % (warm_up + size) >= warm_up))


def _encoder(pixels: int, width: int, latents: int, strides: Sequence[int]) -> nn.Sequential:
    layers = nn.Sequential(conv(pixels, width), nn.ReLU(inplace=True))
    for stride in strides:
        layers.extend([TimePool(width, stride), conv(width, width, stride=2, bias=False)])
        layers.extend(memory_block(width) for _ in range(3))
    return layers.append(conv(width, latents))


def _decoder(spec: TaehvSpec, widths: Sequence[int], strides: Sequence[int]) -> nn.Sequential:
    block = _wide_block if spec.decoder == "wide" else memory_block
    layers = nn.Sequential(SoftClamp(), conv(spec.latent_channels, widths[0]), nn.ReLU())
    for (width, narrower), stride in zip(pairwise(widths), strides, strict=True):
        layers.extend(block(width) for _ in range(3))
        layers.extend([nn.Upsample(scale_factor=2), TimeGrow(width, stride)])
        layers.append(conv(width, narrower, bias=False))
    return layers.append(nn.ReLU(inplace=True))


def _super_decoder(spec: TaehvSpec, widths: Sequence[int], strides: Sequence[int]) -> nn.Sequential:
    layers = nn.Sequential(pointwise(spec.latent_channels, widths[0]))
    for (width, narrower), stride in zip(pairwise(widths), strides, strict=True):
        layers.extend(_super_block(width) for _ in range(3))
        layers.extend([conv(width, 4 * narrower), nn.ReLU(inplace=True), nn.PixelShuffle(2)])
        layers.append(TimeGrow(narrower, stride))
    return layers


def _wide_block(width: int) -> MemoryBlock:
    groups = max(1, width // 64)
    return MemoryBlock(
        with_relus(
            pointwise(2 * width, width, bias=True),
            conv(width, width, groups=groups),
            pointwise(width, width, bias=True),
            conv(width, width, groups=groups),
        )
    )


def _super_block(width: int) -> MemoryBlock:
    joined = 2 * width
    depthwise = nn.Conv2d(joined, joined, 7, padding=3, groups=joined, bias=False)
    mixer = with_relus(pointwise(joined, 4 * width, bias=True), pointwise(4 * width, width))
    return MemoryBlock(nn.Sequential(depthwise, *mixer), relu=False)
