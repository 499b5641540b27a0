"""Selection whose gradient repeats to the last bit."""

from torch import Tensor


def select(x: Tensor, dim: int, index: Tensor) -> Tensor:
    """`x.index_select(dim, index)`, for a `dim` of 0 or more."""
    # On a GPU, the gradient of `index_select` adds repeated rows in any order. On a CPU, indexing's does.
    key: tuple[slice | Tensor, ...] = (*[slice(None)] * dim, index)
    return x.index_select(dim, index) if x.is_cpu else x[key]
