"""A pool of VAEs that need not fit in memory."""

import torch

from cfi.base.devices import pick_dtype
from cfi.models.autoencoders import Autoencoder, load_autoencoder


class VaePool:
    """Loads members on demand, and drops the least recently used beyond `memory_gb` of weights."""

    def __init__(self, *, memory_gb: float, precision: str) -> None:
        self._budget = memory_gb * 2**30
        self._precision = precision
        self._loaded: dict[tuple[str, torch.device], Autoencoder] = {}  # oldest use first

    def get(self, name: str, device: torch.device) -> Autoencoder:
        member = self._loaded.pop((name, device), None)
        if member is None:
            self._shrink(keep=0)
            dtype = pick_dtype(self._precision, device)
            member = load_autoencoder(name, device=device, dtype=dtype)
        self._loaded[name, device] = member
        self._shrink(keep=1)
        return member

    def _shrink(self, *, keep: int) -> None:
        while len(self._loaded) > keep and self._bytes() > self._budget:
            del self._loaded[next(iter(self._loaded))]

    def _bytes(self) -> int:
        return sum(p.nbytes for member in self._loaded.values() for p in member.parameters())
