"""Counterfactual clips: a VAE round trip, amplitude fusion and a pixel blend."""

from cfi.intervention.fusion import fuse
from cfi.intervention.module import Intervention, Recipe

__all__ = ["Intervention", "Recipe", "fuse"]
