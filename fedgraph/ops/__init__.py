"""The fused operators, each with a plain-PyTorch reference."""

from fedgraph.ops.attention.op import attention_layer as attention_layer
from fedgraph.ops.attention.op import frame_attention as frame_attention
from fedgraph.ops.attention.op import window_graph as window_graph
from fedgraph.ops.attention.op import window_mix as window_mix
from fedgraph.ops.block.op import stgat_block as stgat_block
from fedgraph.ops.dense.op import batch_norm_act as batch_norm_act
from fedgraph.ops.dense.op import pointwise as pointwise
from fedgraph.ops.dense.op import temporal_conv as temporal_conv
from fedgraph.ops.frequency.op import channel_mix as channel_mix
from fedgraph.ops.frequency.op import rank_one_maps as rank_one_maps
