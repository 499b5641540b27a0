"""The attention operators in plain PyTorch: the test oracle, and the fallback.

Activations are `[B, T, N, C]`: sequences, frames, joints, channels. With S heads and an odd window τ,
row `w·N + u` of a graph is source joint u in frame `t + w − τ//2`, and column v is the target joint.
"""

import torch
import torch.nn.functional as F
from torch import Tensor


def window_graph(
    query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> Tensor:
    """Operator G: one graph per sequence and head, `[B, S, τN, N]`."""
    queries, keys = _split_heads(query, key, query_pad, prior)
    scores = torch.einsum("btuse,btvse->bsuv", queries, keys) / (keys.size(1) * keys.size(4))
    return _gated_softmax(scores, gate, prior, mask)


def window_mix(x: Tensor, graph: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
    """Operator M: aggregate each frame's window along every head's graph, then project."""
    windows = unfold_frames(x, graph.size(2) // graph.size(3))
    mixed = torch.einsum("btuc,bsuv->btvsc", windows, graph.to(x.dtype))
    return F.linear(mixed.flatten(3), weight.to(x.dtype), bias.to(x.dtype))


def frame_graphs(
    query: Tensor, key: Tensor, query_pad: Tensor, gate: Tensor, prior: Tensor, mask: Tensor
) -> Tensor:
    """Operator G without its sum over frames, `[B, T, S, τN, N]`."""
    queries, keys = _split_heads(query, key, query_pad, prior)
    scores = torch.einsum("btuse,btvse->btsuv", queries, keys) / keys.size(4)
    return _gated_softmax(scores, gate.unsqueeze(1), prior, mask)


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
    """Operator M with a graph of its own for each frame."""
    graphs = frame_graphs(query, key, query_pad, gate, prior, mask)
    windows = unfold_frames(x, prior.size(1) // prior.size(2))
    mixed = torch.einsum("btuc,btsuv->btvsc", windows, graphs.to(x.dtype))
    return F.linear(mixed.flatten(3), weight.to(x.dtype), bias.to(x.dtype))


def unfold_frames(x: Tensor, window: int, pad: Tensor | None = None) -> Tensor:
    """Each frame's window, `[B, T, τN, C]`. Frames outside the clip hold `pad`, or zeros."""
    sequences, frames, joints, channels = x.shape
    edge = (x.new_zeros(()) if pad is None else pad.to(x.dtype)).expand(
        sequences, window // 2, joints, channels
    )
    padded = torch.cat([edge, x, edge], dim=1)
    return torch.cat([padded[:, slot : slot + frames] for slot in range(window)], dim=2)


def _split_heads(query: Tensor, key: Tensor, query_pad: Tensor, prior: Tensor) -> tuple[Tensor, Tensor]:
    heads, sources, joints = prior.shape
    by_head = (heads, key.size(3) // heads)
    return unfold_frames(query, sources // joints, query_pad).unflatten(3, by_head), key.unflatten(3, by_head)


def _gated_softmax(scores: Tensor, gate: Tensor, prior: Tensor, mask: Tensor) -> Tensor:
    """A source whose mask row is empty attends to nothing."""
    hidden = ~mask.repeat(1, prior.size(1) // prior.size(2), 1)
    scores = scores.to(prior.dtype).masked_fill(hidden, torch.finfo(prior.dtype).min)
    return gate.unsqueeze(-1) * scores.softmax(-1).masked_fill(hidden, 0) + prior
