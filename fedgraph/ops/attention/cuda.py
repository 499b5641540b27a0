"""The attention operators on a GPU: allocation and the small sums around the kernels of `csrc/cuda`."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

import fedgraph.ops.attention.library  # noqa: F401  (defines the operators)
from fedgraph.errors import InputError
from fedgraph.ops.attention import checks
from fedgraph.ops.build.loader import load_extension
from fedgraph.ops.checks import accumulation_dtype, activations, expect

# The weight's gradient is summed in parts, enough to fill a GPU. Their number depends on shapes alone,
# which keeps the order of the sum fixed.
_MOST_PARTS = 128
_PARTIAL_SUMS = 2**22


def uses_tf32() -> bool:
    """Whether the user lets float32 matrix products round their factors to TF32."""
    return torch.backends.cuda.matmul.fp32_precision == "tf32"


def window_graph(
    query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> tuple[Tensor, Tensor]:
    checks.window_graph(query, key, query_pad, gate, prior, mask)
    graph, probabilities = (prior.new_empty(query.size(0), *prior.shape) for _ in range(2))
    with _launching(query, prior) as (kernels, problem):
        attention = _attention(kernels, query, key, query_pad, gate, prior, mask)
        kernels.graph_forward(problem, attention, probabilities, graph)
    return graph, probabilities


def window_graph_backward(
    grad: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    probabilities: Tensor,
    mask: Tensor,
) -> tuple[Tensor, ...]:
    grad_prior = grad.sum(0).contiguous()
    checks.window_graph(query, key, query_pad, gate, grad_prior, mask)
    for name, tensor in (("grad", grad), ("probabilities", probabilities)):
        expect(name, tensor, (query.size(0), *grad_prior.shape), gate.dtype, query)
    grad_query = query.new_empty(_padded_shape(query, grad))
    grad_key, grad_gate, scratch = (tensor.new_empty(tensor.shape) for tensor in (key, gate, grad))
    with _launching(query, grad) as (kernels, problem):
        attention = _attention(kernels, query, key, query_pad, gate, None, mask)
        kernels.graph_backward(
            problem,
            attention,
            _packed(probabilities),
            _packed(grad),
            scratch,
            grad_gate,
            grad_query,
            grad_key,
        )
    grad_query, grad_pad = _split_padding(grad_query, query)
    return grad_query, grad_key, grad_pad, grad_gate, grad_prior


def window_mix(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    checks.window_mix(x, graph, weight, bias)
    with _launching(x, graph) as (kernels, problem):
        return _mix(kernels, problem, kernels.ClipGraph(_packed(graph)), x, weight, bias)


def window_mix_backward(grad: Tensor, x: Tensor, graph: Tensor, weight: Tensor) -> tuple[Tensor, ...]:
    grad_bias = _bias_gradient(grad, x, weight)
    checks.window_mix(x, graph, weight, grad_bias)
    with _launching(x, graph) as (kernels, problem):
        edges = kernels.ClipGraph(_packed(graph))
        return *_mix_backward(kernels, problem, edges, grad, x, weight, graph.shape), grad_bias


def frame_attention(
    x: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor,
    mask: Tensor,
    weight: Tensor,
    bias: Tensor,
) -> Tensor:
    checks.frame_attention(x, query, key, query_pad, gate, prior, mask, weight, bias)
    with _launching(x, prior) as (kernels, problem):
        edges = _frame_graph(kernels, problem, query, key, query_pad, gate, prior, mask)
        return _mix(kernels, problem, edges, x, weight, bias)


def frame_attention_backward(
    grad: Tensor,
    x: Tensor,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor,
    mask: Tensor,
    weight: Tensor,
) -> tuple[Tensor, ...]:
    grad_bias = _bias_gradient(grad, x, weight)
    checks.frame_attention(x, query, key, query_pad, gate, prior, mask, weight, grad_bias)
    grad, x, weight = _packed(grad), _packed(x), _packed(weight.to(x.dtype))
    grad_gate = gate.new_zeros(*x.shape[:2], *gate.shape[1:])
    grad_query, grad_key = gate.new_zeros(_padded_shape(query, prior)), gate.new_zeros(key.shape)
    with _launching(x, prior) as (kernels, problem):
        edges = _frame_graph(kernels, problem, query, key, query_pad, gate, prior, mask)
        grad_x, grad_graph, grad_weight = _mix_backward(
            kernels, problem, edges, grad, x, weight, (x.size(0), *prior.shape)
        )
        kernels.frame_backward(
            problem, edges, kernels.Projection(x, weight), grad, grad_gate, grad_query, grad_key
        )
    grad_query, grad_pad = _split_padding(grad_query, query)
    grad_key = grad_key.to(key.dtype)
    return grad_x, grad_query, grad_key, grad_pad, grad_gate.sum(1), grad_graph.sum(0), grad_weight, grad_bias


def _current_stream() -> int:
    return torch.cuda.current_stream().cuda_stream


@contextmanager
def _launching(x: Tensor, graph: Tensor) -> Iterator[tuple[ModuleType, Any]]:
    """The kernels, and their description of the problem, on the device of `x` and its current stream."""
    if x.dtype == torch.float64:
        raise InputError("The CUDA kernels have no float64 form. Use float32, or backend 'reference'.")
    heads, sources, joints = graph.shape[-3:]
    with torch.cuda.device_of(x):
        kernels = load_extension("cuda")
        yield kernels, kernels.Problem(x, heads, sources // joints, uses_tf32(), _current_stream())


def _packed(tensor: Tensor) -> Tensor:
    """`tensor` as the kernels' 16-byte loads need it. A contiguous view may still start anywhere."""
    tensor = tensor.contiguous()
    return tensor.clone() if tensor.data_ptr() % 16 else tensor


def _attention(
    kernels: ModuleType,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor | None,
    mask: Tensor,
) -> Any:
    tensors = query, key, query_pad.to(query.dtype), gate, prior, mask
    return kernels.Attention(*(None if tensor is None else _packed(tensor) for tensor in tensors))


def _frame_graph(
    kernels: ModuleType,
    problem: Any,
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor,
    mask: Tensor,
) -> Any:
    attention = _attention(kernels, query, key, query_pad, gate, prior, mask)
    log_normaliser = gate.new_empty(*query.shape[:2], *gate.shape[1:])
    kernels.frame_normalisers(problem, attention, log_normaliser)
    return kernels.FrameGraph(attention, log_normaliser)


def _mix(kernels: ModuleType, problem: Any, edges: Any, x: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    y = x.new_empty(*x.shape[:3], weight.size(0))
    projection = kernels.Projection(_packed(x), _packed(weight.to(x.dtype)))
    kernels.mix(problem, edges, projection, _packed(bias), False, y)
    return y


def _mix_backward(
    kernels: ModuleType,
    problem: Any,
    edges: Any,
    grad: Tensor,
    x: Tensor,
    weight: Tensor,
    graph_shape: tuple[int, ...],
) -> tuple[Tensor, Tensor, Tensor]:
    """The gradients of `x`, of each clip's graph and of `weight`."""
    grad, x, weight = _packed(grad), _packed(x), _packed(weight.to(x.dtype))
    projection = kernels.Projection(x, weight)
    transposed = weight.unflatten(1, (-1, x.size(3))).transpose(0, 2).flatten(1)
    parts = max(1, min(_MOST_PARTS, _PARTIAL_SUMS // weight.numel(), x.size(0) * x.size(1)))
    grad_x = x.new_empty(x.shape)
    grad_graph = x.new_empty(graph_shape, dtype=torch.float32)
    partial_sums = grad_graph.new_empty(parts, *weight.shape)
    kernels.mix(problem, edges, kernels.Projection(grad, _packed(transposed)), None, True, grad_x)
    kernels.graph_gradient(problem, projection, grad, grad_graph)
    kernels.weight_gradient(problem, edges, projection, grad, partial_sums)
    return grad_x, grad_graph, partial_sums.sum(0)


def _bias_gradient(grad: Tensor, x: Tensor, weight: Tensor) -> Tensor:
    activations("x", x)
    expect("grad", grad, (*x.shape[:3], *weight.shape[:1]), x.dtype, x)
    return grad.sum((0, 1, 2), dtype=accumulation_dtype(x.dtype))


def _padded_shape(query: Tensor, graph: Tensor) -> tuple[int, ...]:
    clips, frames, joints, width = query.shape
    return clips, frames + graph.size(-2) // joints - 1, joints, width


def _split_padding(grad_padded: Tensor, query: Tensor) -> tuple[Tensor, Tensor]:
    """The gradients of the query and of `query_pad`, from that of the padded query."""
    padding = (grad_padded.size(1) - query.size(1)) // 2
    before, inside, after = grad_padded.split([padding, query.size(1), padding], dim=1)
    grad_pad = torch.cat([before, after], dim=1).sum((0, 1, 2), dtype=torch.float32)
    return query.new_empty(query.shape).copy_(inside), grad_pad


IMPLEMENTATIONS: tuple[Callable[..., Any], ...] = (
    window_graph,
    window_graph_backward,
    window_mix,
    window_mix_backward,
    frame_attention,
    frame_attention_backward,
)
for _implementation in IMPLEMENTATIONS:
    torch.library.register_kernel(f"fedgraph::{_implementation.__name__}", "cuda", _implementation)
