"""Computing absent persons once. They are all zeros, so their activations are the same."""

from typing import NamedTuple

import torch
from torch import Tensor

from fedgraph.data.transfer import host_copy
from fedgraph.ops.backend import runs_fused_on_gpu
from fedgraph.ops.derivatives import transforms_active
from fedgraph.ops.indexing import select

# A GPU computes one of this many numbers of sequences, so that a few CUDA graphs serve all batches.
_SIZES = 16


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
    kinds = clips.size(1) if by_person else 1
    if not clips.is_cuda:
        return _fewest(clips, kinds)
    size = computed_on_gpu(clips, backend)
    return None if size == clips.size(0) * clips.size(1) else _exactly(size, clips, kinds)


def computed_on_gpu(clips: Tensor, backend: str) -> int:
    """How many sequences a GPU computes. No other size in a model depends on the clips' values."""
    total = clips.size(0) * clips.size(1)
    # Without its kernels, a GPU spends more on batch norm with counts than the shortcut saves.
    if not runs_fused_on_gpu(backend, clips):
        return total
    present = host_copy(clips).flatten(2).any(dim=2)
    needed, step = int(present.sum() + (~present).any(dim=0).sum()), max(1, total // _SIZES)
    return min(total, needed + -needed % step)


def _fewest(clips: Tensor, kinds: int) -> Distinct | None:
    present = clips.flatten(0, 1).flatten(1).any(dim=1)
    index = torch.arange(len(present), device=present.device)
    absent = len(present) + index % kinds
    _, origins, counts = torch.where(present, index, absent).unique(return_inverse=True, return_counts=True)
    if len(counts) == len(present):
        return None
    kept = torch.zeros_like(counts).scatter_reduce_(0, origins, index, "amax")
    return Distinct(kept, counts.to(torch.promote_types(clips.dtype, torch.float32)), origins)


def _exactly(size: int, clips: Tensor, kinds: int) -> Distinct:
    """The present sequences and the first absent one of each kind, filled up with other absent ones."""
    present = clips.flatten(2).any(dim=2).view(-1, kinds)
    index = torch.arange(present.numel(), device=clips.device).view_as(present)
    first_absent = torch.where(present, present.numel() - 1, index).amin(dim=0)
    order = (present | (index == first_absent)).flatten().argsort(descending=True, stable=True)
    places = order.argsort().view_as(present)
    origins = torch.where(places < size, places, places.flatten()[first_absent]).flatten()
    counts = (origins.unsqueeze(1) == index.flatten()[:size]).sum(dim=0, dtype=torch.float32)
    return Distinct(order[:size], counts, origins)
