"""The two forms of a clip: uint8 on disk and between threads, float in [0, 1] in the maths."""

import torch
from torch import Tensor


def to_float(clips: Tensor) -> Tensor:
    return clips / 255 if clips.dtype == torch.uint8 else clips.float()


def to_uint8(clips: Tensor) -> Tensor:
    """Rounded to the nearest level. Truncation would darken one class only."""
    return clips.mul(255).round_().clamp_(0, 255).to(torch.uint8)
