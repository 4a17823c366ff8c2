"""The inner autoencoder, which divides the length by 4. It is not causal, and has no warm-up."""

from collections.abc import Sequence
from itertools import pairwise

from torch import Tensor, nn
from torch.nn.functional import pad, silu

from cfi.models.autoencoders.videovaeplus.attention import (
    CaptionAttention,
    Text,
    TextWidths,
    group_norm,
)


class Conv(nn.Module):
    """3×3×3 with repeated edges. With a stride, time is padded in front only."""

    def __init__(self, inputs: int, outputs: int, time_stride: int = 1) -> None:
        super().__init__()
        self.conv = nn.Conv3d(inputs, outputs, 3, stride=(time_stride, 1, 1))
        self.padding = (1, 1, 1, 1, 1, 2 - time_stride)

    def forward(self, x: Tensor) -> Tensor:
        return self.conv(pad(x, self.padding, mode="replicate"))


class Block(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm1, self.conv1 = group_norm(width), Conv(width, width)
        self.norm2, self.conv2 = group_norm(width), Conv(width, width)

    def forward(self, x: Tensor) -> Tensor:
        return x + self.conv2(silu(self.norm2(self.conv1(silu(self.norm1(x))))))


class OptionalAttention(nn.ModuleList):
    def __init__(self, width: int, text: TextWidths | None) -> None:
        super().__init__([CaptionAttention(width, text)] if text else [])

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        return self[0](x, text) if self else x


class Halve(nn.Module):
    def __init__(self, inputs: int, outputs: int, text: TextWidths | None) -> None:
        super().__init__()
        self.down = Conv(inputs, outputs, time_stride=2)
        self.res, self.attn = Block(outputs), OptionalAttention(outputs, text)

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        return self.attn(self.res(self.down(x)), text)


class Double(nn.Module):
    def __init__(self, inputs: int, outputs: int, text: TextWidths | None) -> None:
        super().__init__()
        self.up = nn.ConvTranspose3d(inputs, outputs, 3, (2, 1, 1), 1, output_padding=(1, 0, 0))
        self.res1, self.attn1 = Block(outputs), OptionalAttention(outputs, text)
        self.res2, self.attn2 = Block(outputs), OptionalAttention(outputs, text)

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        return self.attn2(self.res2(self.attn1(self.res1(self.up(x)), text)), text)


class Encoder(nn.Module):
    def __init__(self, widths: Sequence[int], latents: int, text: TextWidths | None) -> None:
        super().__init__()
        self.conv_in = Conv(latents, widths[0])
        self.mid_blocks = nn.ModuleList(Halve(*pair, text) for pair in pairwise(widths))
        last = widths[-1]
        self.final_block = nn.Sequential(group_norm(last), nn.SiLU(), Conv(last, 2 * latents))

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        x = self.conv_in(x)
        for block in self.mid_blocks:
            x = block(x, text)
        return self.final_block(x)


class Decoder(nn.Module):
    def __init__(self, widths: Sequence[int], latents: int, text: TextWidths | None) -> None:
        super().__init__()
        _, narrow, wide = widths
        self.conv_in = Conv(latents, wide)
        self.mid_blocks = nn.ModuleList([Double(wide, wide, text), Double(wide, narrow, text)])
        self.conv_last = Conv(narrow, latents)

    def forward(self, x: Tensor, text: Text | None) -> Tensor:
        x = self.conv_in(x)
        for block in self.mid_blocks:
            x = block(x, text)
        return self.conv_last(x)
