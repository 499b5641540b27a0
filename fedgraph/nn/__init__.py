"""PyTorch Geometric layers for skeleton sequences."""

from fedgraph.nn.cosine_transform import dct, idct
from fedgraph.nn.frequency_attention import FrequencyAttention
from fedgraph.nn.stgat_conv import STGATConv

__all__ = ["FrequencyAttention", "STGATConv", "dct", "idct"]
