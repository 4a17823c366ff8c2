"""TAEF2 and TAESDV: the layout of TAESD, with pooled blocks or with a decoder that remembers."""

from collections.abc import Callable, Iterator
from functools import partial

from torch import Tensor, nn

from cfi.models.autoencoders.tiny.layers import Block, SoftClamp, conv, memory_block, stream

MakeBlock = Callable[[int], nn.Module]


class Taesd(nn.Module):
    """The blocks are given for the three levels below full size, from the coarsest."""

    def __init__(
        self, width: int, latent_channels: int, encoding: list[MakeBlock], decoding: list[MakeBlock]
    ) -> None:
        super().__init__()
        self.encoder = nn.Sequential(conv(3, width), Block(width))
        for block in reversed(encoding):
            self.encoder.append(conv(width, width, stride=2, bias=False))
            self.encoder.extend(block(width) for _ in range(3))
        self.encoder.append(conv(width, latent_channels))

        self.decoder = nn.Sequential(SoftClamp(), conv(latent_channels, width), nn.ReLU())
        for block in decoding:
            self.decoder.extend(block(width) for _ in range(3))
            self.decoder.extend([nn.Upsample(scale_factor=2), conv(width, width, bias=False)])
        self.decoder.extend([decoding[-1](width), conv(width, 3)])

    def forward(self, frames: list[Tensor]) -> Iterator[Tensor]:
        return stream([*self.encoder, *self.decoder], frames)


class Taef2(Taesd):
    def __init__(self, width: int, latent_channels: int) -> None:
        blocks: list[MakeBlock] = [partial(Block, pooled=True), Block, Block]
        super().__init__(width, latent_channels, blocks, blocks)


class Taesdv(Taesd):
    def __init__(self, width: int, latent_channels: int) -> None:
        super().__init__(width, latent_channels, [Block] * 3, [memory_block] * 3)
