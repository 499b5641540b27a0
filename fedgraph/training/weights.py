"""A model's named tensors: which kind each is, and how they are averaged."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor, nn
from torch.nn.modules.batchnorm import _BatchNorm

from fedgraph.data.transfer import upload

Weights = dict[str, Tensor]


def live_tensors(model: nn.Module) -> Weights:
    """The model's own parameters and stored buffers. A tied tensor appears once, under its first name."""
    stored = model.state_dict(keep_vars=True)
    first_names = {id(tensor): name for name, tensor in reversed(stored.items())}
    return {name: tensor for name, tensor in stored.items() if first_names[id(tensor)] == name}


def copy_weights(tensors: Weights) -> Weights:
    """A snapshot in main memory, which later training does not change."""
    return {name: tensor.detach().clone() for name, tensor in moved(tensors, torch.device("cpu")).items()}


@torch.no_grad()
def load_weights(tensors: Weights, weights: Weights) -> None:
    """Overwrite every one of a model's `live_tensors`."""
    if not tensors:
        return
    sources = moved({name: weights[name] for name in tensors}, next(iter(tensors.values())).device)
    for names in _by_kind(tensors):
        torch._foreach_copy_([tensors[name] for name in names], [sources[name] for name in names])


@torch.no_grad()
def moved(weights: Weights, device: torch.device) -> Weights:
    """`weights` on `device`, in one transfer for each dtype. Those that are there already are not copied."""
    result = dict(weights)
    for names in _by_kind(weights):
        if weights[names[0]].device != device:
            joined = upload(torch.cat([weights[name].flatten() for name in names]), device)
            parts = joined.split([weights[name].numel() for name in names])
            result |= {name: part.view(weights[name].shape) for name, part in zip(names, parts, strict=True)}
    return result


def _by_kind(weights: Weights) -> list[list[str]]:
    """The names, grouped by their tensors' device and dtype."""
    groups = defaultdict(list)
    for name, tensor in weights.items():
        groups[tensor.device, tensor.dtype].append(name)
    return list(groups.values())


def pick(weights: Weights, names: Collection[str]) -> Weights:
    """Those of `weights` that are in `names`. The tensors are not copied."""
    return {name: tensor for name, tensor in weights.items() if name in names}


@dataclass(frozen=True)
class TensorNames:
    """The names of a model's tensors by role, found from module types and never from spelling.

    Attributes:
        parameters: What gradients train. The other tensors may only be combined with convex weights.
        norm: Everything in batch norm layers.
        head: Everything in the final linear layer.
    """

    all: frozenset[str]
    parameters: frozenset[str]
    norm: frozenset[str]
    head: frozenset[str]

    @classmethod
    def of(cls, model: nn.Module) -> Self:
        tensors = live_tensors(model)

        def owned_by(modules: Iterable[nn.Module]) -> frozenset[str]:
            owned = {id(tensor) for module in modules for tensor in live_tensors(module).values()}
            return frozenset(name for name, tensor in tensors.items() if id(tensor) in owned)

        return cls(
            all=frozenset(tensors),
            parameters=frozenset(name for name, tensor in tensors.items() if tensor.requires_grad),
            norm=owned_by(module for module in model.modules() if isinstance(module, _BatchNorm)),
            head=owned_by([model.get_submodule("classifier")]),
        )


class WeightedMean:
    """A running mean of models, summed in float64. Integer counters take their maximum."""

    def __init__(self) -> None:
        self.total_weight = 0.0
        self._sums: Weights = {}
        self._dtypes: dict[str, torch.dtype] = {}

    def add(self, weights: Weights, weight: float) -> None:
        if weight < 0:
            raise ValueError("A negative weight could make a running variance negative.")
        if weight == 0:
            return
        self.total_weight += weight
        for name, tensor in weights.items():
            if name not in self._sums:
                self._dtypes[name] = tensor.dtype
                self._sums[name] = tensor.double() * weight if tensor.is_floating_point() else tensor
            elif tensor.is_floating_point():
                self._sums[name].add_(tensor, alpha=weight)
            else:
                self._sums[name] = torch.maximum(self._sums[name], tensor)

    def result(self) -> Weights:
        return {name: self._mean(total).to(self._dtypes[name]) for name, total in self._sums.items()}

    def _mean(self, total: Tensor) -> Tensor:
        return total / self.total_weight if total.is_floating_point() else total


def weighted_mean(weighted_models: Iterable[tuple[Weights, float]]) -> Weights:
    """The mean of (model, weight) pairs, holding one model at a time."""
    mean = WeightedMean()
    for weights, weight in weighted_models:
        mean.add(weights, weight)
    return mean.result()
