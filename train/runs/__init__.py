"""Trained detectors: how they are stored, loaded, calibrated and used."""

from typing import TYPE_CHECKING

from cfi.base.lazy import lazy_names

if TYPE_CHECKING:
    from cfi.train.runs.loading import load_detector
    from cfi.train.runs.prediction import Prediction, Span
    from cfi.train.runs.recalibration import calibrate
    from cfi.train.runs.scorer import Scorer, WindowScore

__all__ = ["Prediction", "Scorer", "Span", "WindowScore", "calibrate", "load_detector"]
__getattr__ = lazy_names(
    __name__,
    {
        "Prediction": "prediction",
        "Scorer": "scorer",
        "Span": "prediction",
        "WindowScore": "scorer",
        "calibrate": "recalibration",
        "load_detector": "loading",
    },
)
