"""The arguments of a block. It is a list of layers, each a linear map and the batch norm after it."""

from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from fedgraph.ops.attention.layer import Weights, Wiring
from fedgraph.ops.dense.settings import NormSettings

#: The layers' places in the list. A block that keeps its input's shape has no shortcuts.
ATTENTION, FEED_FORWARD, TEMPORAL, FIRST_SHORTCUT = range(4)


class Layer(NamedTuple):
    """`weight` is `[C′, C]`, or `[C′, C, taps]`. The attention's is its output projection."""

    weight: Tensor
    bias: Tensor
    norm_weight: Tensor
    norm_bias: Tensor


class Plan(NamedTuple):
    """All that takes no gradient, with a stride and a norm's settings for each layer."""

    wiring: Wiring
    strides: Sequence[int]
    norms: Sequence[NormSettings]


def flatten(attention: Weights, layers: Sequence[Layer]) -> list[Tensor]:
    """Each parameter once, since the attention's last two are the first layer's too."""
    return [*attention[:-2], *(tensor for layer in layers for tensor in layer)]


def unflatten(parameters: Sequence[Tensor]) -> tuple[Weights, list[Layer]]:
    count, size = len(Weights._fields), len(Layer._fields)
    starts = range(count - 2, len(parameters), size)
    return Weights(*parameters[:count]), [Layer(*parameters[start : start + size]) for start in starts]
