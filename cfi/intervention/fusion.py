"""Fourier amplitude fusion and the pixel blend."""

import math
from collections.abc import Sequence
from functools import lru_cache

import torch
from torch import Tensor

from cfi.base.pixels import to_float

PerClip = float | Sequence[float] | Tensor

_NO_PHASE = 1e-20  # a bin with less power has phase 0, and dividing by it could overflow
_AXES = (1, 3, 4)  # time, height and width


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
    radii, ordered = _radii(*(reals.shape[axis] for axis in _AXES), real.device)
    # No radius lies between two neighbours in order, so the upper one stands for the quantile.
    lowest = ordered[[math.ceil((1 - each) * (len(ordered) - 1)) for each in fractions]]
    lowest, weights, swapped = (
        torch.as_tensor(each, device=real.device).view(-1, 1, 1, 1, 1)
        for each in (lowest, blends, [each > 0 for each in fractions])
    )
    fused = torch.empty_like(reals)
    for clips in _pieces(reals, 0):
        high = radii >= lowest[clips]
        for channels in _pieces(reals, 2):
            at = clips, slice(None), channels
            aligned = _swap_amplitudes(reals[at], others[at], high)
            if not all(fractions[clips]):
                aligned = torch.where(swapped[clips], aligned, others[at])
            fused[at] = torch.lerp(aligned, reals[at], weights[clips]).clamp_(0, 1)
    return fused.reshape(real.shape)


def _pieces(clips: Tensor, axis: int) -> list[slice]:
    """A CPU takes one at a time, so that the spectra stay in its cache. A GPU takes all."""
    return [slice(i, i + 1) for i in range(clips.shape[axis])] if clips.is_cpu else [slice(None)]


def _per_clip(name: str, value: PerClip, clips: int) -> list[float]:
    values = torch.as_tensor(value, dtype=torch.float64, device="cpu").flatten().tolist()
    if len(values) not in (1, clips) or not all(0 <= v <= 1 for v in values):
        raise ValueError(f"{name} must be in [0, 1]: one number, or {clips}. Got {value}.")
    return values * clips if len(values) == 1 else values


def _swap_amplitudes(real: Tensor, reconstruction: Tensor, high: Tensor) -> Tensor:
    target, spectrum = _power(torch.fft.rfftn(real, dim=_AXES)), _spectrum(reconstruction)
    power = _power(spectrum)
    if power.min() < _NO_PHASE if real.is_cpu else True:  # a GPU would have to wait for the answer
        no_phase = power < _NO_PHASE
        spectrum = spectrum.masked_fill(no_phase & high, 1)
        power = power.masked_fill(no_phase, 1)
    # Scaling by the ratio of the amplitudes keeps the phase, with no trigonometry.
    gain = torch.where(high, (target / power).sqrt_(), 1)
    return torch.fft.irfftn(spectrum * gain, s=[real.shape[axis] for axis in _AXES], dim=_AXES)


def _spectrum(clips: Tensor) -> Tensor:
    """Where a clip may be still, its first frame is taken out and put back, for exact zeros."""
    first = clips[:, :1]
    if clips.is_cpu and not torch.equal(first, clips[:, -1:]):
        return torch.fft.rfftn(clips, dim=_AXES)
    spectrum = torch.fft.rfftn(clips - first, dim=_AXES)
    spectrum[:, :1].add_(torch.fft.rfft2(first), alpha=clips.shape[1])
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
