"""Training, calibration, scoring and evaluation."""
