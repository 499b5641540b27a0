"""The fused operators, each with a plain-PyTorch reference."""

from fedgraph.ops.attention import frame_attention as frame_attention
from fedgraph.ops.attention import window_graph as window_graph
from fedgraph.ops.attention import window_mix as window_mix
from fedgraph.ops.dense import batch_norm_act as batch_norm_act
from fedgraph.ops.dense import pointwise as pointwise
from fedgraph.ops.dense import temporal_conv as temporal_conv
