"""Arithmetic on all of a model's tensors at once. On a GPU each function takes a few launches.

The names in the first argument choose the tensors of the others.
"""

from collections.abc import Sequence

import torch
from torch import Tensor

from fedgraph.training.weights import Weights


@torch.no_grad()
def assign(targets: Weights, sources: Weights) -> None:
    """targets ← sources."""
    # One pair with different strides would make torch copy every pair on its own.
    alike = {name: target for name, target in targets.items() if target.stride() == sources[name].stride()}
    if alike:
        torch._foreach_copy_(list(alike.values()), _like(alike, sources))
    for name in targets.keys() - alike.keys():
        targets[name].copy_(sources[name])


def cloned(tensors: Weights, layout: Weights | None = None) -> Weights:
    """Copies on the same device, with the strides of `layout`."""
    copies = {name: torch.empty_like((layout or tensors)[name]) for name in tensors}
    assign(copies, tensors)
    return copies


@torch.no_grad()
def add(targets: Weights, terms: Weights, factor: float = 1.0) -> None:
    """targets ← targets + factor · terms."""
    torch._foreach_add_(list(targets.values()), _like(targets, terms), alpha=factor)


@torch.no_grad()
def scale(targets: Weights, factor: Tensor) -> None:
    """targets ← factor · targets, for a factor with no axes."""
    tensors = list(targets.values())
    torch._foreach_mul_(tensors, factor.to(tensors[0].dtype))


@torch.no_grad()
def difference(first: Weights, second: Weights) -> Weights:
    """first − second, as new tensors."""
    return dict(zip(first, torch._foreach_sub(list(first.values()), _like(first, second)), strict=True))


@torch.no_grad()
def interpolate(targets: Weights, start: Weights, end: Weights, share: Tensor) -> None:
    """targets ← start + share · (end − start), for a share with no axes."""
    if share.is_cpu:
        for name, target in targets.items():
            torch.lerp(start[name], end[name], float(share), out=target)
        return
    # torch's `_foreach_lerp` takes its weight from the host.
    assign(targets, end)
    add(targets, start, -1.0)
    scale(targets, share)
    add(targets, start)


@torch.no_grad()
def inner_product(first: Weights, second: Weights) -> Tensor:
    """⟨first, second⟩ over all tensors."""
    products = torch._foreach_mul(list(first.values()), _like(first, second))
    if products[0].is_cpu:
        return torch.stack([product.sum() for product in products]).sum()
    return torch.cat([product.flatten() for product in products]).sum()


def read_numbers(tensors: Sequence[Tensor]) -> list[float]:
    """The values of one-element tensors, for one wait."""
    return torch.cat([tensor.reshape(1) for tensor in tensors]).tolist() if tensors else []


def _like(names: Weights, tensors: Weights) -> list[Tensor]:
    return [tensors[name] for name in names]
