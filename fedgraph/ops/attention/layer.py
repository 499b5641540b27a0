"""The arguments of a whole attention layer, which a GPU runs as one operator."""

from typing import NamedTuple

from torch import Tensor


class Weights(NamedTuple):
    """The parameters of `STGATConv`, for C inputs, C′ outputs and S heads of width d."""

    query: Tensor  # [S·d, C]
    query_bias: Tensor
    key: Tensor  # [S·d, C]
    key_bias: Tensor
    gate: Tensor  # [C, C]
    gate_bias: Tensor
    prior: Tensor  # [S, τN, N]
    output: Tensor  # [C′, S·C]
    output_bias: Tensor


class Wiring(NamedTuple):
    """What follows from the skeleton.

    Attributes:
        mask: Boolean, `[S, N, N]`, from source to target.
        joint_shares: Each joint's weight in the neighbourhood average, `[N]`.
        gate_slots: The slot whose gate each source takes, `[τN]`.
    """

    mask: Tensor
    joint_shares: Tensor
    gate_slots: Tensor


def gate_groups(heads: int, channels: int) -> int:
    """Each head's gate sees its own share of the channels, or all of them if they cannot be shared out."""
    return heads if channels % heads == 0 else 1
