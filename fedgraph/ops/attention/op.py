"""STGAT's attention operators, on the fused kernels or on their references.

Activations are `[B, T, N, C]`: sequences, frames, joints, channels. With S heads and an odd window τ,
row `w·N + u` of a graph is source joint u in frame `t + w − τ//2`, and column v is the target joint.
"""

import torch
from torch import Tensor

import fedgraph.ops.attention.cpu  # noqa: F401  (registers the kernels)
from fedgraph.ops.attention import checks, cuda, reference
from fedgraph.ops.attention.layer import Weights, Wiring
from fedgraph.ops.backend import runs_fused_on_cpu
from fedgraph.ops.precision import autocast, widen


def window_graph(
    query: Tensor,
    key: Tensor,
    query_pad: Tensor,
    gate: Tensor,
    prior: Tensor,
    mask: Tensor,
    *,
    backend: str = "auto",
) -> Tensor:
    """Operator G: score every source against every target over the whole clip.

        E[s, w, u, v] = mean over t and e of query[t + w − τ//2, u, s, e] · key[t, v, s, e]
        A = gate · (softmax of E over the targets v that `mask` allows) + prior

    Args:
        query: `[B, T, N, S·d]`.
        key: `[B, T, N, S·d]`.
        query_pad: The query on frames outside the clip, `[S·d]`.
        gate: `[B, S, τN]`.
        prior: `[S, τN, N]`.
        mask: Boolean, `[S, N, N]`, from source to target.
        backend: `auto`, `fused` or `reference`.

    Returns:
        A, `[B, S, τN, N]`, in float32 even if the activations are 16-bit.
    """
    arguments = autocast(query), autocast(key), widen(query_pad), widen(gate), widen(prior), mask
    checks.window_graph(*arguments)
    if not runs_fused_on_cpu(backend, query):
        return reference.window_graph(*arguments)
    return torch.ops.fedgraph.window_graph(*arguments)[0]


def window_mix(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor, *, backend: str = "auto") -> Tensor:
    """Operator M: aggregate each frame's window along every head's graph, then project.

        Z[t, v, s, c] = Σ_w Σ_u x[t + w − τ//2, u, c] · graph[s, w·N + u, v]
        Y[t, v] = weight · Z[t, v] + bias

    Args:
        x: `[B, T, N, C]`, taken as zero outside the clip.
        graph: `[B, S, τN, N]`.
        weight: `[C′, S·C]`.
        bias: `[C′]`.
        backend: `auto`, `fused` or `reference`.

    Returns:
        Y, `[B, T, N, C′]`.
    """
    arguments = autocast(x), widen(graph), widen(weight), widen(bias)
    checks.window_mix(*arguments)
    if not runs_fused_on_cpu(backend, x):
        return reference.window_mix(*arguments)
    return torch.ops.fedgraph.window_mix(*arguments)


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
    *,
    backend: str = "auto",
) -> Tensor:
    """`window_graph` and then `window_mix`, but with the scores of each frame kept apart.

    The CPU's kernels never store the T graphs that this implies.
    """
    arguments = (
        *(autocast(x), autocast(query), autocast(key)),
        *(widen(query_pad), widen(gate), widen(prior), mask, widen(weight), widen(bias)),
    )
    checks.frame_attention(*arguments)
    if not runs_fused_on_cpu(backend, x):
        return reference.frame_attention(*arguments)
    return torch.ops.fedgraph.frame_attention(*arguments)


def attention_layer(x: Tensor, weights: Weights, wiring: Wiring) -> Tensor:
    """`reference.attention_layer` on the CUDA kernels, for an `x` that `runs_fused_on_gpu` accepts."""
    x, weights = autocast(x), Weights(*map(widen, weights))
    wiring = wiring._replace(joint_shares=widen(wiring.joint_shares))
    checks.attention_layer(x, weights, wiring)
    return cuda.AttentionLayer.apply(x, wiring, *weights)
