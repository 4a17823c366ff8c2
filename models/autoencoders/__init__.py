"""Frozen autoencoders that send a clip through a generator's latent space and back.

Reading `AUTOENCODERS` imports neither torch nor diffusers.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cfi.models.autoencoders.registry import AUTOENCODERS, AutoencoderSpec

if TYPE_CHECKING:
    from cfi.models.autoencoders.base import Autoencoder
    from cfi.models.autoencoders.loading import load_autoencoder, locate_autoencoder

__all__ = [
    "AUTOENCODERS",
    "Autoencoder",
    "AutoencoderSpec",
    "load_autoencoder",
    "locate_autoencoder",
]

_LAZY = {"Autoencoder": "base", "load_autoencoder": "loading", "locate_autoencoder": "loading"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_LAZY[name]}"), name)
