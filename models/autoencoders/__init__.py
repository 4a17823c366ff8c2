"""Frozen autoencoders that send a clip through a generator's latent space and back.

Reading `AUTOENCODERS` imports neither torch nor diffusers.
"""

from typing import TYPE_CHECKING

from cfi.base.lazy import lazy_names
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
__getattr__ = lazy_names(
    __name__,
    {"Autoencoder": "base", "load_autoencoder": "loading", "locate_autoencoder": "loading"},
)
