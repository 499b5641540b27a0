"""Compares the CPU's fused attention with its reference on seeded inputs, forward and backward."""

from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor

from fedgraph.ops import cuda
from fedgraph.ops.attention import reference

Inputs = dict[str, Tensor]
Form = Callable[[Inputs], Tensor]

_ACTIVATIONS = ("x", "query", "key")
_GRAPH = ("query", "key", "query_pad", "gate", "prior", "mask")
_FRAME = ("x", *_GRAPH, "weight", "bias")


class Sizes(NamedTuple):
    """The defaults cross the borders of the kernels' tiles along every axis."""

    clips: int = 2
    frames: int = 5
    joints: int = 35
    heads: int = 2
    window: int = 3
    head_width: int = 8
    inputs: int = 72
    outputs: int = 40


def make_inputs(n: Sizes, device: torch.device, dtype: torch.dtype) -> Inputs:
    """Every operand by name, and the output's gradient as `grad`. The global generator is left alone."""
    generator = torch.Generator().manual_seed(0)
    nodes, width, sources = (n.clips, n.frames, n.joints), n.heads * n.head_width, n.window * n.joints

    def normal(*shape: int) -> Tensor:
        return torch.randn(shape, generator=generator, dtype=torch.float32, device="cpu")

    inputs = {
        "x": normal(*nodes, n.inputs),
        "query": normal(*nodes, width),
        "key": normal(*nodes, width),
        "query_pad": normal(width),
        "gate": normal(n.clips, n.heads, sources).sigmoid(),
        "prior": normal(n.heads, sources, n.joints) / n.joints,
        "mask": (normal(n.heads, n.joints, n.joints) > 1)
        | torch.eye(n.joints, dtype=torch.bool, device="cpu"),
        "weight": normal(n.outputs, n.heads * n.inputs) / n.inputs**0.5,
        "bias": normal(n.outputs),
        "grad": normal(*nodes, n.outputs),
    }
    narrow = (*_ACTIVATIONS, "grad")
    return {name: value.to(device, dtype if name in narrow else None) for name, value in inputs.items()}


def fused_per_clip(inputs: Inputs) -> Tensor:
    graph, _ = torch.ops.fedgraph.window_graph(*(inputs[name] for name in _GRAPH))
    return torch.ops.fedgraph.window_mix(inputs["x"], graph, inputs["weight"], inputs["bias"])


def reference_per_clip(inputs: Inputs) -> Tensor:
    graph = reference.window_graph(*(inputs[name] for name in _GRAPH))
    return reference.window_mix(inputs["x"], graph, inputs["weight"], inputs["bias"])


def fused_per_frame(inputs: Inputs) -> Tensor:
    return torch.ops.fedgraph.frame_attention(*(inputs[name] for name in _FRAME))


def reference_per_frame(inputs: Inputs) -> Tensor:
    return reference.frame_attention(*(inputs[name] for name in _FRAME))


def forward_and_backward(form: Form, inputs: Inputs) -> list[Tensor]:
    """The output, then the gradient of each operand."""
    leaves = {name: inputs[name].detach().requires_grad_() for name in _FRAME if name != "mask"}
    y = form(inputs | leaves)
    return [y.detach(), *torch.autograd.grad(y, list(leaves.values()), inputs["grad"])]


def relative_error(actual: list[Tensor], expected: list[Tensor]) -> float:
    """The largest difference, as a share of its tensor's largest value. A NaN counts as infinite."""
    errors = [
        (a - e).abs().max() / e.abs().max().clamp_min(1e-2) for a, e in zip(actual, expected, strict=True)
    ]
    return torch.stack(errors).nan_to_num(torch.inf, torch.inf).max().item()


def attention_error(inputs: Inputs) -> float:
    """The error of both fused forms against the reference in float64."""
    exact = {name: value.double() if value.is_floating_point() else value for name, value in inputs.items()}
    return max(
        relative_error(forward_and_backward(fused, inputs), forward_and_backward(plain, exact))
        for fused, plain in ((fused_per_clip, reference_per_clip), (fused_per_frame, reference_per_frame))
    )


def tolerance(device: torch.device, dtype: torch.dtype) -> float:
    """The error that rounding explains. 16-bit kernels round the graph and Z as well as the result."""
    if dtype == torch.bfloat16:
        return 4e-2
    return 5e-3 if dtype == torch.float16 or (device.type == "cuda" and cuda.uses_tf32()) else 5e-5
