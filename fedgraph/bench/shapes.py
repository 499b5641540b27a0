"""Holds a case's input shape, and builds the steps through one operator or layer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fedgraph.bench.measure import Variant
from fedgraph.skeleton import Layout

PERSONS = 2


@dataclass(frozen=True)
class Shape:
    """The activations that enter a block: two persons per clip, folded into the sequences."""

    layout: Layout
    channels: int
    frames: int
    clips: int
    device: torch.device
    backend: str

    @property
    def joints(self) -> int:
        return self.layout.num_joints

    @property
    def sequences(self) -> int:
        return PERSONS * self.clips

    @property
    def nodes(self) -> int:
        return self.sequences * self.frames * self.joints

    def random(self, *sizes: int) -> Tensor:
        return torch.randn(sizes, device=self.device)

    def activations(self, widening: int = 1) -> Tensor:
        """`[B, T, N, widening · C]`."""
        return self.random(self.sequences, self.frames, self.joints, widening * self.channels)


def channels_first(x: Tensor) -> Tensor:
    """`[B, T, N, C]` as the contiguous `[B, C, T, N]` that the baselines take."""
    return x.permute(0, 3, 1, 2).contiguous()


def channels_last(x: Tensor) -> Tensor:
    return x.permute(0, 2, 3, 1)


def differentiated(
    function: Callable[..., Tensor],
    inputs: Sequence[Tensor],
    grad: Tensor,
    parameters: Sequence[Tensor] = (),
    *,
    output_view: Callable[[Tensor], Tensor] = torch.detach,
    input_view: Callable[[Tensor], Tensor] = torch.detach,
) -> Variant:
    """A step that takes `grad` back to all inputs and parameters.

    The views bring the output and the first input's gradient into the layout that variants are compared in.
    """
    leaves = [tensor.detach().requires_grad_() for tensor in inputs]

    def backward(out: Tensor) -> None:
        for tensor in (*leaves, *parameters):
            tensor.grad = None
        out.backward(grad)

    def observe(out: Tensor) -> list[Tensor]:
        assert leaves[0].grad is not None
        return [output_view(out), input_view(leaves[0].grad)]

    return Variant(lambda: function(*leaves), backward, parameters, observe)


def eager(
    function: Callable[..., Tensor], inputs: Sequence[Tensor], grad: Tensor, parameters: Sequence[Tensor] = ()
) -> Variant:
    """`differentiated`, for a baseline whose first input and output are channels-first."""
    first = channels_first(inputs[0])
    views = {"output_view": channels_last, "input_view": channels_last}
    return differentiated(function, [first, *inputs[1:]], channels_first(grad), parameters, **views)
