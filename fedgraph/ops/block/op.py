"""A block of STGAT on the CUDA kernels."""

from collections.abc import Sequence

from torch import Tensor

from fedgraph.ops import checks
from fedgraph.ops.attention import checks as attention_checks
from fedgraph.ops.attention.layer import Weights
from fedgraph.ops.block import cuda
from fedgraph.ops.block.layers import Layer, Plan, flatten
from fedgraph.ops.precision import autocast


def stgat_block(x: Tensor, attention: Weights, layers: Sequence[Layer], plan: Plan) -> Tensor:
    """`reference.stgat_block` of a float32 block, for an `x` that `runs_fused_on_gpu` accepts."""
    x = autocast(x)
    attention_checks.attention_layer(x, attention, plan.wiring)
    wide, width = attention.output.dtype, (len(attention.output),)
    for (_, *per_channel), norm in zip(layers, plan.norms, strict=True):
        for tensor in (*per_channel, norm.running_mean, norm.running_var):
            checks.expect("a batch norm's tensor", tensor, width, wide, x)
    if (counts := plan.norms[0].counts) is not None:
        checks.expect("counts", counts, (len(x),), wide, x)
    return cuda.Block.apply(plan, x, *flatten(attention, layers))
