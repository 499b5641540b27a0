"""Labelling new recordings with a finished run."""

from fedgraph.prediction.predictor import Prediction, Predictor, Window, load

__all__ = ["Prediction", "Predictor", "Window", "load"]
