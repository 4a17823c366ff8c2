"""The plain way to do each stage: decode every frame, fuse in polar form, run in float32."""

from pathlib import Path

import av
import numpy as np
import torch
from torch import Tensor, nn
from torchvision.transforms.v2 import functional as vision


def read_clip(path: Path, *, start: float = 0.0) -> Tensor:
    """Seek, convert all frames of the window to RGB, and only then pick and scale eight."""
    with av.open(str(path)) as container:
        stream = container.streams.video[0]
        container.seek(round(start * av.time_base))
        frames = []
        for frame in container.decode(stream):
            if frame.time >= start + 2 - 1e-3:
                break
            if frame.time >= start - 1e-3:
                frames.append(frame.to_ndarray(format="rgb24"))
    picked = np.stack([frames[i * len(frames) // 8] for i in range(8)])
    clip = torch.from_numpy(picked).permute(0, 3, 1, 2)
    return vision.center_crop(vision.resize(clip, [224], vision.InterpolationMode.BICUBIC), [224])


def fuse(real: Tensor, reconstruction: Tensor, *, high_fraction: float, blend: float) -> Tensor:
    _, t, _, h, w = real.shape
    axes = torch.fft.fftfreq(t), torch.fft.fftfreq(h), torch.fft.rfftfreq(w)
    ft, fh, fw = torch.meshgrid(*axes, indexing="ij")
    radius = (ft**2 + fh**2 + fw**2).sqrt()[:, None]
    x, rec = (torch.fft.rfftn(clips, dim=(1, 3, 4)) for clips in (real, reconstruction))
    amplitude = torch.where(radius >= radius.quantile(1 - high_fraction), x.abs(), rec.abs())
    far = torch.fft.irfftn(torch.polar(amplitude, rec.angle()), s=(t, h, w), dim=(1, 3, 4))
    return (blend * real + (1 - blend) * far).clamp(0, 1)


@torch.no_grad()
def round_trip(vae: nn.Module, clip: Tensor) -> Tensor:
    latents = vae.encode(2 * clip - 1).latent_dist.mode()
    return ((vae.decode(latents).sample + 1) / 2).clamp(0, 1)


def tokens(model: nn.Module, clips: Tensor) -> Tensor:
    """The last block's patches, from transformers' own forward pass."""
    frames = vision.normalize(clips.flatten(0, 1), [0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    hidden = model(pixel_values=frames, output_hidden_states=True).hidden_states[-1]
    return hidden[:, 1:].unflatten(0, clips.shape[:2])
