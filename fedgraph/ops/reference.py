"""The operators in plain PyTorch: the oracle for the fused kernels, and their fallback.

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


def temporal_conv(x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
    """Convolve along frames with zero padding. `weight` is `[C′, C, taps]`, for an odd number of taps."""
    taps = weight.size(2)
    if taps == 1 or x.numel() == 0:
        return F.linear(x[:, ::stride], weight.sum(2), bias)
    padding = dilation * (taps // 2)
    out = F.conv2d(x.permute(0, 3, 1, 2), weight.unsqueeze(3), bias, (stride, 1), (padding, 0), (dilation, 1))
    return out.permute(0, 2, 3, 1)


def batch_norm_act(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    residual: Tensor | None,
    counts: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    slope: float,
) -> Tensor:
    """Batch norm over all axes but the last, plus `residual`, then a leaky ReLU.

    `x[b]` enters the statistics `counts[b]` times.
    """
    if counts is None or not training:
        rows = x.reshape(-1, x.size(-1))
        out = F.batch_norm(rows, running_mean, running_var, weight, bias, training, momentum, eps).view_as(x)
    else:
        rows = x.reshape(x.size(0), -1, x.size(-1)).to(weight.dtype)
        share = (counts / counts.sum()).unsqueeze(1)
        mean = (rows.mean(1) * share).sum(0)
        centred = rows - mean
        variance = (centred.square().mean(1) * share).sum(0)
        update_running(running_mean, running_var, mean, variance, counts.sum() * rows.size(1), momentum)
        out = torch.addcmul(bias, centred, weight * (variance + eps).rsqrt()).to(x.dtype).view_as(x)
    if residual is not None:
        out = out + residual.to(out.dtype)
    return out if slope == 1 else F.leaky_relu(out, slope)


def update_running(
    running_mean: Tensor,
    running_var: Tensor,
    mean: Tensor,
    variance: Tensor,
    rows: Tensor | int,
    momentum: float,
) -> None:
    """Move the running statistics towards a batch's, whose `variance` is the biased one."""
    running_mean.lerp_(mean.detach().to(running_mean.dtype), momentum)
    running_var.lerp_((variance.detach() * (rows / (rows - 1))).to(running_var.dtype), momentum)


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
