"""FreqMixFormer's operators."""

from torch import Tensor

from fedgraph.ops import freq_reference


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor, *, backend: str = "auto") -> Tensor:
    return freq_reference.rank_one_maps(rows, columns, weight)


def channel_mix(values: Tensor, dynamic: Tensor, static: Tensor, *, backend: str = "auto") -> Tensor:
    return freq_reference.channel_mix(values, dynamic, static)
