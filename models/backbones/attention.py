"""Attention that is quick in bfloat16 on a CPU."""

import torch
import torch.nn.functional as F
from torch import Tensor

_SHORT = 512  # up to this length, one sequence's scores stay in the processor's cache


def attend(
    query: Tensor, key: Tensor, value: Tensor, *, scale: float, dropout: float = 0.0
) -> Tensor:
    """Unmasked attention, from (N, heads, L, d) to (N, L, heads, d).

    On a CPU without AMX, torch's fused kernel is no faster in bfloat16 than in float32. Plain
    products, a few sequences at a time, take half as long.
    """
    if (
        value.is_cpu
        and value.dtype == torch.bfloat16
        and key.shape[2] <= _SHORT
        and not dropout
        and not torch.cpu._is_amx_tile_supported()
    ):
        # The softmax ignores the mean key. Without it the scores are small, and round less.
        inputs = (query * scale, (key - key.mean(2, keepdim=True)).contiguous(), value)
        parts = (x.bfloat16().split(torch.get_num_threads()) for x in inputs)
        return torch.cat(
            [((q @ k.mT).softmax(-1) @ v).transpose(1, 2) for q, k, v in zip(*parts, strict=True)]
        )
    mixed = F.scaled_dot_product_attention(query, key, value, dropout_p=dropout, scale=scale)
    return mixed.transpose(1, 2)
