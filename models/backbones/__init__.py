"""The networks that turn a clip into patch tokens and a pooled feature.

The names below load on first use, so that the registry can be listed without importing torch.
"""

from typing import TYPE_CHECKING

from cfi.base.lazy import lazy_names
from cfi.models.backbones.registry import BACKBONES, BackboneSpec

if TYPE_CHECKING:
    from cfi.models.backbones.base import Backbone, Features
    from cfi.models.backbones.loading import backbone_input, load_backbone

__all__ = ["BACKBONES", "Backbone", "BackboneSpec", "Features", "backbone_input", "load_backbone"]
__getattr__ = lazy_names(
    __name__,
    {
        "Backbone": "base",
        "Features": "base",
        "backbone_input": "loading",
        "load_backbone": "loading",
    },
)
