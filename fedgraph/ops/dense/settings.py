"""The arguments of a batch norm that take no gradient."""

from typing import NamedTuple

from torch import Tensor


class NormSettings(NamedTuple):
    """In training, the running statistics and the counter `batches` are updated in place."""

    running_mean: Tensor
    running_var: Tensor
    batches: Tensor | None
    counts: Tensor | None
    training: bool
    momentum: float
    eps: float
    slope: float
