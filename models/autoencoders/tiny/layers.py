"""2-D layers that a clip flows through one frame at a time.

A clip is an iterator of (B, C, H, W) frames. Each frame then stays in the processor's cache, and
the activations do not grow with the length of the clip.
"""

from collections.abc import Iterable, Iterator

import torch
from torch import Tensor, nn


def conv(
    inputs: int, outputs: int, stride: int = 1, bias: bool = True, groups: int = 1
) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, stride, padding=1, groups=groups, bias=bias)


def pointwise(inputs: int, outputs: int, bias: bool = False) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 1, bias=bias)


def with_relus(first: nn.Module, *others: nn.Module) -> nn.Sequential:
    layers = nn.Sequential(first)
    for layer in others:
        layers.extend([nn.ReLU(inplace=True), layer])
    return layers


class SoftClamp(nn.Module):
    def forward(self, latents: Tensor) -> Tensor:
        return 3 * (latents / 3).tanh()


class Block(nn.Module):
    """A residual block. With `pooled`, a normalised branch first brings in the whole frame."""

    def __init__(self, width: int, pooled: bool = False) -> None:
        super().__init__()
        self.conv = with_relus(*(conv(width, width) for _ in range(3)))
        self.pool = None
        if pooled:
            inner = 4 * width
            self.pool = nn.Sequential(
                pointwise(width, inner), nn.GroupNorm(4, inner), nn.ReLU(), pointwise(inner, width)
            )

    def forward(self, frame: Tensor) -> Tensor:
        if self.pool is not None:
            frame = frame + self.pool(frame)
        return self.conv(frame).add_(frame).relu_()


class Temporal(nn.Module):
    """A layer that takes and gives a stream of frames, where the others take and give one."""


class MemoryBlock(Temporal):
    """A residual branch over each frame joined to the one before it."""

    def __init__(self, branch: nn.Sequential, relu: bool = True) -> None:
        super().__init__()
        self.conv = branch
        self.relu = relu

    def forward(self, frames: Iterator[Tensor]) -> Iterator[Tensor]:
        previous = None
        for frame in frames:
            joined = torch.cat(
                [frame, torch.zeros_like(frame) if previous is None else previous], 1
            )
            output = self.conv(joined).add_(frame)
            previous = frame
            yield output.relu_() if self.relu else output


def memory_block(width: int) -> MemoryBlock:
    return MemoryBlock(with_relus(conv(2 * width, width), conv(width, width), conv(width, width)))


class TimePool(Temporal):
    """Each `stride` frames become one."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.conv = pointwise(stride * width, width)
        self.stride = stride

    def forward(self, frames: Iterator[Tensor]) -> Iterator[Tensor]:
        for group in zip(*[frames] * self.stride, strict=True):
            yield self.conv(torch.cat(group, 1))


class TimeGrow(Temporal):
    """Each frame becomes `stride` frames."""

    def __init__(self, width: int, stride: int) -> None:
        super().__init__()
        self.conv = pointwise(width, stride * width)
        self.stride = stride

    def forward(self, frames: Iterator[Tensor]) -> Iterator[Tensor]:
        for frame in frames:
            for part in self.conv(frame).chunk(self.stride, 1):
                yield part.contiguous(memory_format=torch.channels_last)


def stream(layers: Iterable[nn.Module], frames: Iterable[Tensor]) -> Iterator[Tensor]:
    flow = iter(frames)
    for layer in layers:
        flow = layer(flow) if isinstance(layer, Temporal) else map(layer, flow)
    return flow
