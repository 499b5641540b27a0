"""Calibrated probabilities, and the limits outside which a clip is unknown. See docs/calibration.md."""
