"""The block in plain PyTorch, for second derivatives. It leaves the running statistics as they are."""

from torch import Tensor

from fedgraph.ops.attention.reference import attention_layer
from fedgraph.ops.block.layers import ATTENTION, FEED_FORWARD, FIRST_SHORTCUT, TEMPORAL, Plan, unflatten
from fedgraph.ops.dense.reference import batch_norm_act, temporal_conv


def stgat_block(plan: Plan, x: Tensor, *parameters: Tensor) -> Tensor:
    attention, layers = unflatten(parameters)

    def layer(index: int, x: Tensor, residual: Tensor | None = None) -> Tensor:
        weight, bias, norm_weight, norm_bias = layers[index]
        if index == ATTENTION:
            x = attention_layer(x, attention, plan.wiring)
        else:
            x = temporal_conv(x, weight.view(*weight.shape[:2], -1), bias, plan.strides[index])
        norm = plan.norms[index]
        mean, variance = norm.running_mean.clone(), norm.running_var.clone()
        settings = norm.counts, norm.training, norm.momentum, norm.eps, norm.slope
        return batch_norm_act(x, norm_weight, norm_bias, mean, variance, residual, *settings)

    def shortcut(index: int, x: Tensor) -> Tensor:
        return layer(FIRST_SHORTCUT + index, x) if len(layers) > FIRST_SHORTCUT else x

    hidden = layer(FEED_FORWARD, layer(ATTENTION, x, shortcut(ATTENTION, x)), shortcut(FEED_FORWARD, x))
    return layer(TEMPORAL, hidden, shortcut(TEMPORAL, hidden))
