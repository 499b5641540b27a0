"""FreqMixFormer's operators in plain PyTorch: the test oracle, and the fallback."""

import torch
import torch.nn.functional as F
from torch import Tensor


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None = None) -> Tensor:
    """Weighted sums of softmax maps whose scores have rank one.

    out[g, i, u, v] = Σ_j weight[i, j, v] · softmax_v(rows[g, j, u] · columns[g, j, v])

    If there is a `basis`, each `out[g, i]` is then multiplied by it.

    Shapes:
        rows, columns `[G, J, N]`; weight `[I, J, N]`; basis `[N, N]`; out `[G, I, N, N]`.
    """
    maps = (rows.unsqueeze(3) * columns.unsqueeze(2)).softmax(dim=3)
    mixtures = torch.einsum("ijv,gjuv->giuv", weight, maps)
    return mixtures if basis is None else mixtures @ basis


def channel_mix(
    x: Tensor, weight: Tensor, bias: Tensor, dynamic: Tensor, prior: Tensor, gate_taps: Tensor
) -> Tensor:
    """Project, aggregate each channel along a graph of its own, and gate by the channels' means μ of U.

        V = weight · x + bias
        U[b, t, v, c] = Σ_k Σ_u V[b, t, u, k·C + c] · (dynamic[b, k, ⌊cI / C⌋] + prior[k, c mod G])[u, v]
        out[b, t, v, c] = U[b, t, v, c] · (1 + σ(Σ_i gate_taps[i] · μ[b, c + i − 1]))

    Shapes:
        x `[B, T, N, C_in]`; weight `[K·C, C_in]`; bias `[K·C]`; dynamic `[B, K, I, N, N]`;
        prior `[K, G, N, N]`; gate_taps `[3]`; out `[B, T, N, C]`.
    """
    subsets = dynamic.size(1)
    channels = weight.size(0) // subsets
    values = F.linear(x, weight.to(x.dtype), bias.to(x.dtype)).unflatten(3, (subsets, channels))
    graphs = _per_channel(dynamic, prior, channels).to(x.dtype)
    mixed = torch.einsum("btukc,bkcuv->btvc", values, graphs).contiguous()
    means = F.pad(mixed.mean(dim=(1, 2), dtype=gate_taps.dtype), (1, 1))
    scores = (torch.stack([means[:, tap : tap + channels] for tap in range(3)], dim=2) * gate_taps).sum(dim=2)
    return mixed * (1 + torch.sigmoid(scores))[:, None, None].to(mixed.dtype)


def _per_channel(dynamic: Tensor, prior: Tensor, channels: int) -> Tensor:
    """`dynamic[b, k, ⌊cI / C⌋] + prior[k, c mod G]` for each channel c, as `[B, K, C, ...]`."""
    parts, groups = dynamic.size(2), prior.size(1)
    tiled = prior.unsqueeze(1).expand(-1, channels // groups, *prior.shape[1:]).flatten(1, 2)
    return (dynamic.unsqueeze(3) + tiled.unflatten(1, (parts, channels // parts))).flatten(2, 3)
