"""Federated skeleton action recognition on PyTorch Geometric."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from fedgraph.errors import InputError, RunError
from fedgraph.version import __version__ as __version__

if TYPE_CHECKING:
    from fedgraph.api import run
    from fedgraph.prediction import load

__all__ = ["InputError", "RunError", "load", "run"]

# Imported on first use, so that `fedgraph --help` and `fedgraph.nn` load only what they need.
_LAZY = {"load": "fedgraph.prediction", "run": "fedgraph.api"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'fedgraph' has no attribute '{name}'")
    return getattr(import_module(_LAZY[name]), name)
