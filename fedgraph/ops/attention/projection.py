"""The one matrix that takes a GPU from a layer's input to all that its graphs need.

Its rows give the queries, the keys, and three numbers for each head: the gate's context, the score's offset
and the channels' mean. Queries and keys have no bias. The query's bias b adds ⟨b, key⟩ to a score, which is
the offset. The key's bias adds the same to all of a source's scores, which a softmax ignores.
"""

from functools import lru_cache

import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.ops.attention.layer import Weights, gate_groups

# The kernels load channels eight at a time.
_ALIGNMENT = 8
_SCALARS = 3


def padded(size: int) -> int:
    return size + -size % _ALIGNMENT


def pad_runs(tensor: Tensor, dim: int, runs: int = 1) -> Tensor:
    """Fill up each of the `runs` equal runs along `dim` with zeros, to a multiple of eight."""
    size = tensor.size(dim) // runs
    if size == padded(size):
        return tensor
    after = (0, 0) * (tensor.dim() - 1 - dim)
    return F.pad(tensor.unflatten(dim, (runs, size)), (*after, 0, padded(size) - size)).flatten(dim, dim + 1)


class Projection:
    """Builds the matrix from a layer's weights, and their gradients from the matrix's."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self.heads, self.channels = weights.prior.size(0), weights.query.size(1)
        self.head_width = weights.query.size(0) // self.heads
        self._groups = gate_groups(self.heads, self.channels)
        self._keys = weights.key.unflatten(0, (self.heads, -1))
        self._query_bias = weights.query_bias.unflatten(0, (self.heads, -1))

    def matrix(self) -> Tensor:
        weights = self._weights
        rows = [
            pad_runs(weights.query, 0, self.heads),
            pad_runs(weights.key, 0, self.heads),
            self._head_means(weights.gate),
            torch.bmm(self._query_bias.unsqueeze(1), self._keys).squeeze(1),
            _mean_rows(self.heads, self.channels, weights.query.device),
        ]
        return pad_runs(torch.cat(rows), 1)

    def gate_bias(self) -> Tensor:
        return self._head_means(self._weights.gate_bias)

    def split(self, projected: Tensor, dim: int = -1) -> tuple[Tensor, ...]:
        """Views of the queries, the keys and the three numbers."""
        width = self.heads * padded(self.head_width)
        return projected.split([width, width, padded(_SCALARS * self.heads)], dim)

    def gradients(
        self, grad_matrix: Tensor, grad_gate_bias: Tensor
    ) -> tuple[Tensor, Tensor, Tensor, Tensor, Tensor, Tensor]:
        """The gradients of the first six of the `Weights`."""
        *by_head, scalars = self.split(grad_matrix[:, : self.channels], 0)
        query, key = (grad.unflatten(0, (self.heads, -1))[:, : self.head_width] for grad in by_head)
        context, offset = scalars[: 2 * self.heads].chunk(2)
        return (
            query.flatten(0, 1),
            torch.bmm(self._keys, offset.unsqueeze(2)).flatten(),
            torch.addcmul(key, self._query_bias.unsqueeze(2), offset.unsqueeze(1)).flatten(0, 1),
            torch.zeros_like(self._weights.key_bias),
            self._spread(context),
            self._spread(grad_gate_bias),
        )

    def _head_means(self, rows: Tensor) -> Tensor:
        means = rows.unflatten(0, (self._groups, -1)).mean(1)
        return means.expand(self.heads, *means.shape[1:]).contiguous()

    def _spread(self, grad: Tensor) -> Tensor:
        """The gradient of `_head_means`."""
        size = self.channels // self._groups
        grad = grad if self._groups == self.heads else grad.sum(0, keepdim=True)
        return (grad.unsqueeze(1).expand(-1, size, *grad.shape[1:]) / size).flatten(0, 1)


@lru_cache(maxsize=64)
def _mean_rows(heads: int, channels: int, device: torch.device) -> Tensor:
    """The rows that average each head's channels, then the zeros that fill up the three numbers."""
    groups = gate_groups(heads, channels)
    size = channels // groups
    owners = torch.arange(channels, device=device) // size
    rows = (owners == torch.arange(heads, device=device).unsqueeze(1) % groups).float() / size
    return F.pad(rows, (0, 0, 0, -_SCALARS * heads % _ALIGNMENT))
