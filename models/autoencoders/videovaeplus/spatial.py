"""The outer autoencoder, which divides height and width by 8 and keeps the length."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import interpolate, pad, silu

from cfi.models.autoencoders.videovaeplus.attention import (
    CaptionAttention,
    FrameAttention,
    Text,
    TextWidths,
    TimeAttention,
    group_norm,
)


def _conv(inputs: int, outputs: int) -> nn.Conv3d:
    return nn.Conv3d(inputs, outputs, (1, 3, 3), padding=(0, 1, 1))


class TimeMix(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = group_norm(width)
        self.conv = nn.Conv3d(width, width, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv(silu(self.norm(x)))


class Block(nn.Module):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = group_norm(inputs), _conv(inputs, outputs)
        self.norm2, self.conv2 = group_norm(outputs), _conv(outputs, outputs)
        # Checkpoints hold conv3_tmp even where there is no shortcut to use it.
        self.conv1_tmp, self.conv2_tmp, self.conv3_tmp = (TimeMix(outputs) for _ in range(3))
        self.nin_shortcut = nn.Conv3d(inputs, outputs, 1) if inputs != outputs else None

    def forward(self, x: Tensor) -> Tensor:
        branch = self.conv1_tmp(self.conv1(silu(self.norm1(x))))
        branch = self.conv2_tmp(self.conv2(silu(self.norm2(branch))))
        return branch + (x if self.nin_shortcut is None else self.conv3_tmp(self.nin_shortcut(x)))


class Downsample(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = nn.Conv3d(width, width, (1, 3, 3), stride=(1, 2, 2))

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(pad(x, (0, 1, 0, 1)))


class Upsample(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.conv = _conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(interpolate(x, scale_factor=(1, 2, 2)))


class Level(nn.Module):
    """The blocks at one resolution. `depth` counts the halvings down to it."""

    def __init__(self, widths: Sequence[int], depth: int, text: TextWidths | None) -> None:
        super().__init__()
        self.block = nn.ModuleList(Block(*pair) for pair in pairwise(widths))
        self.attn = nn.ModuleList(
            CaptionAttention(width, text, patch=8 >> depth) for width in widths[1:] if text
        )
        self.downsample: nn.Module = nn.Identity()
        self.upsample: nn.Module = nn.Identity()

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        for index, block in enumerate(self.block):
            x = self.attn[index](block(x), text) if self.attn else block(x)
        return self.upsample(self.downsample(x))


class Middle(nn.Sequential):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.block_1 = Block(width, width)
        self.attn_1 = FrameAttention(width)
        self.attn_1_tmp = TimeAttention(width)
        self.block_2 = Block(width, width)


class Encoder(nn.Module):
    def __init__(self, widths: Sequence[int], outputs: int, text: TextWidths | None) -> None:
        super().__init__()
        self.conv_in = _conv(3, widths[0])
        self.down = nn.ModuleList()
        for depth, (previous, width) in enumerate(pairwise([widths[0], *widths])):
            level = Level([previous, width, width], depth, text)
            if depth < len(widths) - 1:
                level.downsample = Downsample(width)
            self.down.append(level)
        self.mid = Middle(widths[-1])
        self.norm_out, self.conv_out = group_norm(widths[-1]), _conv(widths[-1], outputs)

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        x = self.conv_in(x)
        for level in self.down:
            x = level(x, text)
        return self.conv_out(silu(self.norm_out(self.mid(x))))


class Decoder(nn.Module):
    def __init__(self, widths: Sequence[int], inputs: int, text: TextWidths | None) -> None:
        super().__init__()
        self.conv_in = _conv(inputs, widths[-1])
        self.mid = Middle(widths[-1])
        self.up = nn.ModuleList()
        for depth, (width, previous) in enumerate(pairwise([*widths, widths[-1]])):
            level = Level([previous, width, width, width], depth, text)
            if depth > 0:
                level.upsample = Upsample(width)
            self.up.append(level)
        self.norm_out, self.conv_out = group_norm(widths[0]), _conv(widths[0], 3)

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        x = self.mid(self.conv_in(x))
        for level in reversed(self.up):
            x = level(x, text)
        return self.conv_out(silu(self.norm_out(x)))
