"""PyTorch Geometric layers for skeleton sequences."""

from fedgraph.nn.stgat_conv import STGATConv

__all__ = ["STGATConv"]
