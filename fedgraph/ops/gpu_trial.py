"""Compares the CUDA kernels with their references on seeded inputs, forward and backward."""

import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from fedgraph.ops.attention.cuda import AttentionLayer
from fedgraph.ops.attention.layer import Weights, Wiring
from fedgraph.ops.attention.reference import attention_layer
from fedgraph.ops.attention.trial import Sizes, relative_error
from fedgraph.ops.block.cuda import Block
from fedgraph.ops.block.layers import Layer, Plan, flatten
from fedgraph.ops.block.reference import stgat_block
from fedgraph.ops.dense.cuda import BatchNormAct
from fedgraph.ops.dense.reference import batch_norm_act
from fedgraph.ops.dense.settings import NormSettings

Form = Callable[..., Tensor]
_SLOPE, _TAPS = 0.1, 7


class Case(NamedTuple):
    """Two forms of one function of `inputs`, and the gradient of its output."""

    fused: Form
    reference: Form
    inputs: list[Tensor]
    grad: Tensor

    def results(self, form: Form, dtype: torch.dtype | None = None) -> list[Tensor]:
        """The output, then the gradient of each input."""
        leaves = [value.detach().to(dtype).requires_grad_() for value in self.inputs]
        y = form(*leaves)
        return [y.detach(), *torch.autograd.grad(y, leaves, self.grad.to(dtype))]

    def error(self) -> float:
        """The kernels' error against the reference in float64."""
        return relative_error(self.results(self.fused), self.results(self.reference, torch.float64))

    def best_seconds(self, repeats: int = 7) -> tuple[float, float]:
        """The best time of the kernels and of the reference, which alternate."""
        times: list[float] = []
        for form in [self.fused, self.reference] * repeats:
            start = time.perf_counter()
            self.results(form)[1].sum().item()  # reading a value waits for the GPU
            times.append(time.perf_counter() - start)
        return min(times[::2]), min(times[1::2])


class Cases:
    """Makes cases whose activations have one dtype. The global generator is left alone."""

    def __init__(self, sizes: Sizes, device: torch.device, dtype: torch.dtype) -> None:
        self._sizes, self._device, self._dtype = sizes, device, dtype
        self._generator = torch.Generator().manual_seed(0)

    def attention(self) -> Case:
        weights, wiring = self._attention()

        def fused(x: Tensor, *parameters: Tensor) -> Tensor:
            return AttentionLayer.apply(x, wiring, *parameters)

        def reference(x: Tensor, *parameters: Tensor) -> Tensor:
            shares = wiring.joint_shares.to(parameters[0].dtype)
            return attention_layer(x, Weights(*parameters), wiring._replace(joint_shares=shares))

        x, grad = self._activations(self._sizes.inputs), self._activations(self._sizes.outputs)
        return Case(fused, reference, [x, *weights], grad)

    def norm(self, *, training: bool = True, slope: float = _SLOPE) -> Case:
        """Batch norm with counts and a residual."""
        width = self._sizes.outputs
        counts = torch.arange(1.0, self._sizes.clips + 1, device=self._device)
        settings = self._settings()._replace(counts=counts, training=training, slope=slope)

        def fused(*inputs: Tensor) -> Tensor:
            return BatchNormAct.apply(*inputs, settings)

        def reference(x: Tensor, weight: Tensor, bias: Tensor, residual: Tensor) -> Tensor:
            mean, variance = (statistic.to(weight.dtype, copy=True) for statistic in settings[:2])
            options = counts.to(weight.dtype), training, settings.momentum, settings.eps, slope
            return batch_norm_act(x, weight, bias, mean, variance, residual, *options)

        x, residual, grad = (self._activations(width) for _ in range(3))
        return Case(fused, reference, [x, self._normal(width), self._normal(width), residual], grad)

    def block(self) -> Case:
        """A block without shortcuts, to be timed."""
        width, (weights, wiring) = self._sizes.outputs, self._attention()
        matrices = weights.output, self._normal(width, width), self._normal(width, width, _TAPS)
        layers = [Layer(matrix, *self._normal(3, width)) for matrix in matrices]
        plan = Plan(wiring, [1] * len(layers), [self._settings() for _ in layers])
        inputs = [self._activations(width), *flatten(weights, layers)]
        return Case(partial(Block.apply, plan), partial(stgat_block, plan), inputs, self._activations(width))

    def _attention(self) -> tuple[Weights, Wiring]:
        n = self._sizes
        sources = n.window * n.joints

        def linear(outputs: int, inputs: int) -> tuple[Tensor, Tensor]:
            return self._normal(outputs, inputs) / inputs**0.5, self._normal(outputs)

        query, key = (linear(n.heads * n.head_width, n.inputs) for _ in range(2))
        prior = self._normal(n.heads, sources, n.joints) / n.joints
        weights = Weights(
            *query, *key, *linear(n.inputs, n.inputs), prior, *linear(n.outputs, n.heads * n.inputs)
        )
        # A sparse mask leaves some sources with no target at all.
        mask = self._normal(n.heads, n.joints, n.joints) > 0.8
        slots = torch.arange(sources, device=self._device) % n.window
        return weights, Wiring(mask, self._normal(n.joints).softmax(0), slots)

    def _settings(self) -> NormSettings:
        mean, log_variance = self._normal(2, self._sizes.outputs)
        return NormSettings(mean, log_variance.exp(), None, None, True, 0.1, 1e-5, _SLOPE)

    def _activations(self, channels: int) -> Tensor:
        return self._normal(*self._sizes[:3], channels).to(self._dtype)

    def _normal(self, *shape: int) -> Tensor:
        return torch.randn(shape, generator=self._generator, dtype=torch.float32, device="cpu").to(
            self._device
        )


def largest_error(sizes: Sizes, device: torch.device, dtype: torch.dtype) -> float:
    """The largest error of any kernel."""
    cases = Cases(sizes, device, dtype)
    return max(cases.attention().error(), cases.norm().error())
