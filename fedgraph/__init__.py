"""Federated skeleton action recognition on PyTorch Geometric."""

__version__ = "0.1.0"
