"""Networks, as tensors in and tensors out."""

from typing import TYPE_CHECKING

from cfi.base.lazy import lazy_names

if TYPE_CHECKING:
    from cfi.models.detector import Detector
    from cfi.models.heads import DualHead
    from cfi.models.independence import hsic
    from cfi.models.readouts import VPVP

__all__ = ["VPVP", "Detector", "DualHead", "hsic"]
__getattr__ = lazy_names(
    __name__,
    {"VPVP": "readouts", "Detector": "detector", "DualHead": "heads", "hsic": "independence"},
)
