"""Labelling new recordings with a finished run."""

from fedgraph.prediction.predictor import Predictor, load
from fedgraph.prediction.results import Prediction, Window

__all__ = ["Prediction", "Predictor", "Window", "load"]
