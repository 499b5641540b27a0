"""Labelling new recordings with a finished run."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fedgraph.prediction.results import Prediction, Window

if TYPE_CHECKING:
    from fedgraph.prediction.predictor import Predictor, load

__all__ = ["Prediction", "Predictor", "Window", "load"]


def __getattr__(name: str) -> Any:
    # These two import torch, which an exported model does without.
    if name not in ("Predictor", "load"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module("fedgraph.prediction.predictor"), name)
