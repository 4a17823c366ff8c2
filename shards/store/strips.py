"""A clip as one lossless WebP image, with its frames stacked from top to bottom."""

import io

import numpy as np
import torch
from einops import rearrange
from PIL import Image
from torch import Tensor

from cfi.base.errors import CfiError

MAX_ROWS = 16383  # WebP's limit on a side


def check_fits(frames: int, size: int) -> None:
    if frames * size > MAX_ROWS:
        raise CfiError(
            f"A shard holds clips of up to {MAX_ROWS} rows in all, and {frames} frames of {size} "
            "are more. Lower clip.frames or clip.size."
        )


def encode_strip(clip: Tensor) -> bytes:
    image = Image.fromarray(rearrange(clip, "t c h w -> (t h) w c").contiguous().numpy())
    file = io.BytesIO()
    image.save(file, "WEBP", lossless=True, method=0)
    return file.getvalue()


def decode_strip(data: bytes, shape: tuple[int, int, int, int]) -> Tensor:
    frames, _, height, width = shape
    # Pillow allocates the size that a header claims as soon as it opens the image.
    claimed = int.from_bytes(data[21:25], "little") % 2**28
    if data[8:16] != b"WEBPVP8L" or divmod(claimed, 2**14) != (frames * height - 1, width - 1):
        raise ValueError(f"it is no lossless WebP of the shape {shape}")
    try:
        with Image.open(io.BytesIO(data), formats=["WEBP"]) as image:
            rows = torch.from_numpy(np.array(image.convert("RGB")))
    except OSError as error:
        raise ValueError(str(error)) from error
    return rearrange(rows, "(t h) w c -> t c h w", t=frames).contiguous()
