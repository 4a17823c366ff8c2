"""Perceptual hashes of windows, to find one video in two places.

Shard sets and runs store fingerprints, so their definition must never change.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from cfi.base.errors import CfiError

_SIDE = 32
_BITS = 128
_FLAT_LEVELS = 2.0
_NEAR_BITS = 12
_BLOCK = 1024

_COSINES = np.cos(np.pi * np.outer(np.arange(_SIDE), np.arange(_SIDE) + 0.5) / _SIDE)
_BY_FREQUENCY = np.argsort(np.add.outer(np.arange(_SIDE), np.arange(_SIDE)), None, kind="stable")


def fingerprint(pixels: Tensor) -> str:
    """64 hex digits for a uint8 clip (T, C, H, W): its first frame's hash, then its mean's."""
    clip = pixels.cpu().numpy()
    side = min(clip.shape[2:])
    top, left = (clip.shape[2] - side) // 2, (clip.shape[3] - side) // 2
    square = clip[:, :, top : top + side, left : left + side]
    return _hash(square[0]) + _hash(square.mean(axis=0, dtype=np.float32))


def _hash(rgb: NDArray) -> str:
    """The signs of the lowest cosine frequencies of the luma; all zero for a flat picture."""
    luma = (0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]).astype(np.float32)
    small = np.asarray(Image.fromarray(luma).resize((_SIDE, _SIDE), Image.Resampling.BILINEAR))
    spectrum = (_COSINES @ small @ _COSINES.T).ravel()[_BY_FREQUENCY[1 : _BITS + 1]]
    # The margin keeps a frequency that is absent, as in a symmetric picture, from flickering.
    return np.packbits((spectrum > 1) & (small.std() >= _FLAT_LEVELS)).tobytes().hex()


def near_duplicates(a: Sequence[str], b: Sequence[str]) -> list[tuple[int, int]]:
    """The sorted pairs (i, j) for which a[i] and b[j] nearly share a first frame or a mean."""
    left, right = _words(a), _words(b)
    pairs: set[tuple[int, int]] = set()
    for part in range(2):
        others = _blocks(right[:, part])
        for rows, x in _blocks(left[:, part]):
            for columns, y in others:
                distance = np.bitwise_count(x[0, :, None] ^ y[0])
                distance += np.bitwise_count(x[1, :, None] ^ y[1])
                i, j = np.divmod(np.flatnonzero(distance <= _NEAR_BITS), len(columns))
                pairs.update(zip(rows[i].tolist(), columns[j].tolist(), strict=True))
    return sorted(pairs)


def _words(fingerprints: Sequence[str]) -> NDArray[np.uint64]:
    """(N, 2 hashes, 2 words)."""
    try:
        data = bytes.fromhex("".join(fingerprints))
        return np.frombuffer(data, np.uint64).reshape(len(fingerprints), 2, 2)
    except ValueError as error:
        raise CfiError(
            "A stored fingerprint is not 64 hex digits. Restore its file or make it again."
        ) from error


def _blocks(hashes: NDArray[np.uint64]) -> list[tuple[NDArray[np.intp], NDArray[np.uint64]]]:
    """Indices and words (2, n) of the hashes that have enough detail to identify a picture."""
    detailed = np.flatnonzero(np.bitwise_count(hashes).sum(axis=1) >= _BITS // 4)
    blocks = np.split(detailed, range(_BLOCK, len(detailed), _BLOCK))
    return [(block, hashes[block].T.copy()) for block in blocks if len(block)]
