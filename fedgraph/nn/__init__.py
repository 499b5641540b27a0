"""PyTorch Geometric layers for skeleton sequences."""

from fedgraph.nn.cosine_transform import dct, idct
from fedgraph.nn.frequency_attention import FrequencyAttention
from fedgraph.nn.sparse_stgat_conv import SparseSTGATConv
from fedgraph.nn.stgat_conv import STGATConv

__all__ = ["FrequencyAttention", "STGATConv", "SparseSTGATConv", "dct", "idct"]
