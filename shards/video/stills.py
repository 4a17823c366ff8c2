"""Image compression, applied to a clip frame by frame."""

from io import BytesIO

import numpy as np
from PIL import Image
from torch import Tensor

from cfi.shards.video.reading import as_clip


def jpeg(clip: Tensor, quality: int) -> Tensor:
    """uint8 (T, C, H, W), after a round trip through JPEG."""
    frames = []
    for frame in clip.permute(0, 2, 3, 1).contiguous().numpy():
        file = BytesIO()
        Image.fromarray(frame).save(file, "JPEG", quality=quality)
        frames.append(np.asarray(Image.open(file)))
    return as_clip(frames)
