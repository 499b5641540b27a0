"""Fixed-point numbers, whose sum modulo 2⁶⁴ is exact whatever the order and the masks."""

import torch
from torch import Tensor

from fedgraph.errors import RunError

#: The integer that stands for 1.
ONE = 2**22
#: So many terms of the largest size still fit in 64 bits.
MOST_TERMS = 2**10
_LARGEST = 2**63 // (MOST_TERMS * ONE)


def to_fixed(values: Tensor) -> Tensor:
    """The nearest fixed-point numbers, as int64."""
    if not (values.abs() < _LARGEST).all():
        raise RunError(
            f"An update holds NaN, or a value beyond ±{_LARGEST:,} once it is weighted, and so cannot "
            "be part of a secure sum. Lower train.lr, or check that the clips are normalised."
        )
    return (values.double() * ONE).round().to(torch.int64)


def from_fixed(values: Tensor) -> Tensor:
    return values.double() / ONE
