"""Computing absent persons once. They are all zeros, so their activations are the same."""

from typing import NamedTuple

import torch
from torch import Tensor

from fedgraph.data.transfer import host_copy, upload
from fedgraph.ops.backend import runs_fused_on_gpu
from fedgraph.ops.derivatives import transforms_active
from fedgraph.ops.indexing import select


class Distinct(NamedTuple):
    """The distinct sequences of a batch whose persons are folded into its first axis.

    Attributes:
        kept: The index of each distinct sequence.
        counts: How many sequences each of them stands for.
        origins: For every sequence, the position in `kept` of the one that stands for it.
    """

    kept: Tensor
    counts: Tensor
    origins: Tensor

    def keep(self, x: Tensor) -> Tensor:
        """A row for each distinct sequence, from one for every sequence."""
        return select(x, 0, self.kept)

    def expand(self, x: Tensor) -> Tensor:
        """A row for every sequence, from one for each distinct sequence."""
        return select(x, 0, self.origins)


def distinct_sequences(clips: Tensor, backend: str, *, by_person: bool = False) -> Distinct | None:
    """Find what to compute of `[clips, persons, ...]`, or None to compute everything.

    `by_person` is for a model that treats the first and the second person differently.
    """
    # The input's derivatives differ between absent persons, and `vmap` and the compiler need fixed shapes.
    if clips.requires_grad or transforms_active() or torch.compiler.is_compiling():
        return None
    # Without its kernels, a GPU spends more on batch norm with counts than the shortcut saves.
    if clips.is_cuda and not runs_fused_on_gpu(backend, clips):
        return None
    present = host_copy(clips).flatten(0, 1).flatten(1).any(dim=1)
    index = torch.arange(len(present), device=present.device)
    absent = len(present) + index % (clips.size(1) if by_person else 1)
    _, origins, counts = torch.where(present, index, absent).unique(return_inverse=True, return_counts=True)
    if len(counts) == len(present):
        return None
    kept = torch.zeros_like(counts).scatter_reduce_(0, origins, index, "amax")
    counts = counts.to(torch.promote_types(clips.dtype, torch.float32))
    return Distinct(*(upload(tensor, clips.device) for tensor in (kept, counts, origins)))
