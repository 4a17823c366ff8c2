"""From clips to a trained, calibrated detector."""

from cfi.train.fitting.job import train_detector

__all__ = ["train_detector"]
