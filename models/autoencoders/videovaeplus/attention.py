"""Residual attention on (B, C, T, H, W): within a frame, along time, and to the caption."""

from typing import NamedTuple

import torch
from einops import einsum, rearrange
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

_HEADS = 8
_MAX_OFFSET = 64


class Text(NamedTuple):
    tokens: Tensor  # (B, L, D)
    mask: Tensor  # (B, L), true where a token is not padding


class TextWidths(NamedTuple):
    tokens: int = 1024
    attention: int = 512  # of all heads together


def group_norm(width: int, eps: float = 1e-6) -> nn.GroupNorm:
    return nn.GroupNorm(32, width, eps)


class FrameAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = group_norm(width)
        self.q, self.k, self.v, self.proj_out = (nn.Conv3d(width, width, 1) for _ in range(4))

    def forward(self, x: Tensor) -> Tensor:
        normed = self.norm(x)
        query, key, value = (
            rearrange(project(normed), "b c t h w -> b t (h w) c").contiguous()
            for project in (self.q, self.k, self.v)
        )
        mixed = scaled_dot_product_attention(query, key, value)
        return x + self.proj_out(rearrange(mixed, "b t (h w) c -> b c t h w", h=x.shape[3]))


class OffsetTable(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.embeddings_table = nn.Parameter(torch.zeros(2 * _MAX_OFFSET + 1, width))

    def forward(self, frames: int) -> Tensor:
        """(T, T, C), where [i, j] is the embedding of the offset j − i."""
        time = torch.arange(frames, device=self.embeddings_table.device)
        offsets = (time - time[:, None]).clamp(-_MAX_OFFSET, _MAX_OFFSET)
        return self.embeddings_table[offsets + _MAX_OFFSET]


class TimeAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.norm = group_norm(width, eps=1e-5)
        self.qkv = nn.Conv1d(width, 3 * width, 1)
        self.proj_out = nn.Conv1d(width, width, 1)
        self.relative_position_k = OffsetTable(width)
        self.relative_position_v = OffsetTable(width)

    def forward(self, x: Tensor) -> Tensor:
        _, channels, frames, height, width = x.shape
        pixels = rearrange(x, "b c t h w -> (b h w) c t")
        query, key, value = self.qkv(self.norm(pixels)).chunk(3, 1)
        query, key = query * channels**-0.25, key * channels**-0.25
        logits = einsum(query, key, "n c i, n c j -> n i j")
        # Transposed, as the weights were trained: the query of j enters the logits of i.
        logits += einsum(query, self.relative_position_k(frames), "n c j, j i c -> n i j")
        weights = logits.float().softmax(-1).to(x.dtype)
        mixed = einsum(weights, value, "n i j, n c j -> n c i")
        mixed += einsum(weights, self.relative_position_v(frames), "n i j, i j c -> n c i")
        return x + rearrange(self.proj_out(mixed), "(b h w) c t -> b c t h w", h=height, w=width)


class CaptionAttention(nn.Module):
    """Each square of `patch` pixels attends to the caption's tokens."""

    def __init__(self, width: int, text: TextWidths, patch: int = 1) -> None:
        super().__init__()
        self.patch = patch
        features = width * patch**2
        self.norm = nn.LayerNorm(features)
        self.to_q = nn.Linear(features, text.attention, bias=False)
        self.to_k = nn.Linear(text.tokens, text.attention, bias=False)
        self.to_v = nn.Linear(text.tokens, text.attention, bias=False)
        self.to_out = nn.Sequential(nn.Linear(text.attention, features))

    def forward(self, x: Tensor, text: Text) -> Tensor:
        sizes = {"t": x.shape[2], "h": x.shape[3] // self.patch, "p": self.patch, "q": self.patch}
        patches = rearrange(x, "b c t (h p) (w q) -> b (t h w) (p q c)", **sizes)
        query, key, value = (
            rearrange(tokens, "b n (heads d) -> b heads n d", heads=_HEADS)
            for tokens in (
                self.to_q(self.norm(patches)),
                self.to_k(text.tokens),
                self.to_v(text.tokens),
            )
        )
        mixed = scaled_dot_product_attention(query, key, value, text.mask[:, None, None])
        patches = self.to_out(rearrange(mixed, "b heads n d -> b n (heads d)"))
        return x + rearrange(patches, "b (t h w) (p q c) -> b c t (h p) (w q)", **sizes)
