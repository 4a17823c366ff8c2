"""The networks that turn a clip into patch tokens and a pooled feature.

The names below load on first use, so that the registry can be listed without importing torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from cfi.models.backbones.registry import BACKBONES, BackboneSpec

if TYPE_CHECKING:
    from cfi.models.backbones.base import Backbone, Features
    from cfi.models.backbones.loading import backbone_input, load_backbone

__all__ = ["BACKBONES", "Backbone", "BackboneSpec", "Features", "backbone_input", "load_backbone"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{'base' if name.istitle() else 'loading'}"), name)
