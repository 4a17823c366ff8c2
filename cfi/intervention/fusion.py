"""Fourier amplitude fusion and the pixel blend."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from cfi.base.pixels import to_float

PerClip = float | Sequence[float] | Tensor

_NO_PHASE = 1e-20  # a bin with less power has phase 0, and dividing by it could overflow
_AXES = (0, 2, 3)  # time, height and width


def fuse(real: Tensor, reconstruction: Tensor, *, high_fraction: PerClip, blend: PerClip) -> Tensor:
    """Give `reconstruction` the high-band amplitudes of `real`, then mix `real` back in.

    Clips are (T, C, H, W) or (B, T, C, H, W), float in [0, 1] or uint8. `high_fraction` (ρ) and
    `blend` (λ) are numbers in [0, 1], or one per clip. Returns float32 in [0, 1].
    """
    if real.shape != reconstruction.shape or real.ndim not in (4, 5):
        raise ValueError(
            "Give two clips of one shape, (T, C, H, W) or (B, T, C, H, W), not "
            f"{tuple(real.shape)} and {tuple(reconstruction.shape)}."
        )
    reals, others = (to_float(x).reshape(-1, *real.shape[-4:]) for x in (real, reconstruction))
    fractions = _per_clip("high_fraction", high_fraction, len(reals))
    blends = _per_clip("blend", blend, len(reals))
    fused = torch.empty_like(reals)
    # One clip at a time, so that its spectra stay in the processor's cache.
    for i, (fraction, weight) in enumerate(zip(fractions, blends, strict=True)):
        aligned = _swap_amplitudes(reals[i], others[i], fraction) if fraction else others[i]
        fused[i] = torch.lerp(aligned, reals[i], weight).clamp_(0, 1)
    return fused.reshape(real.shape)


def _per_clip(name: str, value: PerClip, clips: int) -> list[float]:
    values = torch.as_tensor(value, dtype=torch.float64, device="cpu").flatten().tolist()
    if len(values) not in (1, clips) or not all(0 <= v <= 1 for v in values):
        raise ValueError(f"{name} must be in [0, 1]: one number, or {clips}. Got {value}.")
    return values * clips if len(values) == 1 else values


def _swap_amplitudes(real: Tensor, reconstruction: Tensor, fraction: float) -> Tensor:
    frames, _, height, width = real.shape
    radii, ordered = _radii(frames, height, width, real.device)
    # No radius lies between two neighbours in order, so the upper one stands for the quantile.
    high = radii >= ordered[math.ceil((1 - fraction) * (len(ordered) - 1))]
    target, spectrum = _power(torch.fft.rfftn(real, dim=_AXES)), _spectrum(reconstruction)
    power = _power(spectrum)
    if power.min() < _NO_PHASE if real.is_cpu else True:  # a GPU would have to wait for the answer
        no_phase = power < _NO_PHASE
        spectrum = spectrum.masked_fill(no_phase & high, 1)
        power = power.masked_fill(no_phase, 1)
    # Scaling by the ratio of the amplitudes keeps the phase, with no trigonometry.
    gain = torch.where(high, (target / power).sqrt_(), 1)
    return torch.fft.irfftn(spectrum * gain, s=(frames, height, width), dim=_AXES)


def _spectrum(clip: Tensor) -> Tensor:
    """The first frame is taken out and put back, so that a still clip has exact zeros."""
    spectrum = torch.fft.rfftn(clip - clip[:1], dim=_AXES)
    spectrum[0].add_(torch.fft.rfft2(clip[0]), alpha=len(clip))
    return spectrum


def _power(spectrum: Tensor) -> Tensor:
    return torch.addcmul(spectrum.real.square(), spectrum.imag, spectrum.imag)


@lru_cache(maxsize=4)
def _radii(frames: int, height: int, width: int, device: torch.device) -> tuple[Tensor, Tensor]:
    """The half-spectrum's radii in cycles per sample, as (T, 1, H, W // 2 + 1) and in order."""
    radii = (
        torch.fft.fftfreq(frames).square().view(-1, 1, 1, 1)
        + torch.fft.fftfreq(height).square().view(-1, 1)
        + torch.fft.rfftfreq(width).square()
    ).sqrt()
    return radii.to(device), radii.flatten().sort().values.to(device)
