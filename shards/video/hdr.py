"""HDR video as an ordinary screen shows it. The constants are those of ITU-R BT.2100."""

import numpy as np
from av.video.reformatter import ColorTrc
from numpy.typing import NDArray

HDR_TRANSFERS = (ColorTrc.SMPTE2084, ColorTrc.ARIB_STD_B67)

_WHITE_NITS = 203  # where HDR puts the white of a sheet of paper
_KNEE = 0.6  # light below this share of white is left as it is
_BT2020_LUMA = np.array([0.2627, 0.6780, 0.0593], np.float32)
_BT2020_TO_BT709 = np.array(
    [[1.6605, -0.5876, -0.0728], [-0.1246, 1.1329, -0.0083], [-0.0182, -0.1006, 1.1187]], np.float32
)


def tone_map(signal: NDArray, transfer: int) -> NDArray[np.uint8]:
    """16-bit BT.2020 RGB (H, W, 3), in PQ or HLG, to 8-bit BT.709 with softened highlights."""
    to_nits = _pq_nits if transfer == ColorTrc.SMPTE2084 else _hlg_nits
    nits = to_nits(signal.astype(np.float32) / 65535)
    light = (nits @ _BT2020_TO_BT709.T / _WHITE_NITS).clip(min=0)
    # One gain for the three channels keeps the hue.
    peak = light.max(axis=-1, keepdims=True).clip(min=_KNEE)
    excess = (peak - _KNEE) / (1 - _KNEE)
    light *= (_KNEE + (1 - _KNEE) * excess / (1 + excess)) / peak
    return (255 * light ** (1 / 2.4)).round().astype(np.uint8)


def _pq_nits(signal: NDArray) -> NDArray:
    root = signal ** (1 / 78.84375)
    ratio = (root - 0.8359375).clip(min=0) / (18.8515625 - 18.6875 * root)
    return 10_000 * ratio ** (1 / 0.1593017578125)


def _hlg_nits(signal: NDArray) -> NDArray:
    """On the reference display of 1,000 nits."""
    bright = (np.exp((signal - 0.55991073) / 0.17883277) + 0.28466892) / 12
    scene = np.where(signal <= 0.5, signal**2 / 3, bright)
    return 1000 * scene * (scene @ _BT2020_LUMA)[..., None] ** 0.2
