"""The attention operators in plain PyTorch: the test oracle, and the fallback.

Activations are `[B, T, N, C]`: sequences, frames, joints, channels. With S heads and an odd window τ,
row `w·N + u` of a graph is source joint u in frame `t + w − τ//2`, and column v is the target joint.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.ops.attention.layer import Weights, Wiring, gate_groups
from fedgraph.ops.indexing import select


def attention_layer(x: Tensor, weights: Weights, wiring: Wiring) -> Tensor:
    """The whole of `STGATConv`: the projections, the gates, and operators G and M."""
    query = F.linear(x, weights.query.to(x.dtype), weights.query_bias.to(x.dtype))
    key = F.linear(x, weights.key.to(x.dtype), weights.key_bias.to(x.dtype))
    gate = gates(x, weights.gate, weights.gate_bias, wiring)
    graph = window_graph(query, key, weights.query_bias, gate, weights.prior, wiring.mask)
    return window_mix(x, graph, weights.output, weights.output_bias)


def gates(x: Tensor, weight: Tensor, bias: Tensor, wiring: Wiring) -> Tensor:
    """The gate of each source, `[B, S, τN]`. All before its sigmoid is linear, so the means go first."""
    (sequences, frames, joints, channels), heads = x.shape, wiring.mask.size(0)
    reach = len(wiring.gate_slots) // joints // 2
    shifts = torch.arange(-reach, reach + 1, device=x.device).unsqueeze(1)
    centres = torch.arange(frames, device=x.device) - shifts
    in_slot = ((centres >= 0) & (centres < frames)).to(x.dtype).expand(sequences, -1, -1)
    slot_means = torch.bmm(in_slot, x.flatten(2)).unflatten(2, x.shape[2:]).to(weight.dtype) / frames
    neighbourhood = F.linear(wiring.joint_shares @ slot_means[:, reach], weight, bias)
    contrast = neighbourhood.unsqueeze(1) - slot_means.mean(2)
    groups = gate_groups(heads, channels)
    by_group = contrast.unflatten(2, (groups, channels // groups)).mean(3).sigmoid()
    return select(by_group.transpose(1, 2).expand(-1, heads, -1), 2, wiring.gate_slots)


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
    if x.is_cuda:  # a view saves several passes, but its gradient has no rule for `vmap`
        return padded.unfold(1, window, 1).movedim(4, 2).flatten(2, 3)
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
