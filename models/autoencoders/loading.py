"""From a name to weights on disk, and from those to a model."""

from typing import Protocol

import torch

from cfi.base.errors import unknown
from cfi.models.autoencoders.base import Autoencoder
from cfi.models.autoencoders.diffusers_vaes.checkpoint import find_checkpoint
from cfi.models.autoencoders.registry import AUTOENCODERS, DiffusersSpec, TinySpec, VideoVaePlusSpec
from cfi.models.autoencoders.tiny.checkpoint import TinyCheckpoint
from cfi.models.autoencoders.videovaeplus.checkpoint import VideoVaePlusCheckpoint
from cfi.models.weights import local_folder


class Checkpoint(Protocol):
    """Weights that are on disk."""

    def provenance(self) -> dict[str, str | None]: ...

    def load(self, device: torch.device, dtype: torch.dtype) -> Autoencoder: ...


def locate_autoencoder(name: str) -> dict[str, str | None]:
    """Check `name` and fetch its weights, without building it. Returns what identifies them."""
    return _find(name).provenance()


def load_autoencoder(name: str, *, device: torch.device, dtype: torch.dtype) -> Autoencoder:
    """Load a registry name, or a hub id or folder that holds a diffusers VAE or pipeline.

    `dtype` gives way to float32 where the model cannot run in it on `device`.
    """
    checkpoint = _find(name)
    with torch.random.fork_rng(devices=[]):  # building a network draws its initial weights
        return checkpoint.load(device, dtype).to(device)


def _find(name: str) -> Checkpoint:
    spec = AUTOENCODERS.get(name)
    if isinstance(spec, DiffusersSpec):
        return find_checkpoint(spec.weights, spec.class_name, spec.revision)
    if isinstance(spec, TinySpec):
        return TinyCheckpoint(spec)
    if isinstance(spec, VideoVaePlusSpec):
        return VideoVaePlusCheckpoint(spec)
    if "/" in name or (name and local_folder(name)):
        return find_checkpoint(name)
    raise unknown("autoencoder", name, AUTOENCODERS, advice="A hub id or a folder also works.")
