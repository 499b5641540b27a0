"""FreqMixFormer's operators in plain PyTorch: the test oracle, and the fallback."""

import torch
from torch import Tensor


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor) -> Tensor:
    """Weighted sums of softmax maps whose scores have rank one.

    out[g, i, u, v] = Σ_j weight[i, j, v] · softmax_v(rows[g, j, u] · columns[g, j, v])

    Shapes:
        rows, columns `[G, J, N]`; weight `[I, J, N]`; out `[G, I, N, N]`.
    """
    maps = (rows.unsqueeze(3) * columns.unsqueeze(2)).softmax(dim=3)
    return torch.einsum("ijv,gjuv->giuv", weight, maps)


def channel_mix(values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor) -> Tensor:
    """Aggregate over joints, each channel with its own graph.

        A[b, k, c] = scale[b, c] · (dynamic[b, k, ⌊cI / C⌋] + prior[k, c mod G])
        out[b, t, v, c] = Σ_k Σ_u values[b, t, u, k·C + c] · A[b, k, c][u, v]

    Shapes:
        values `[B, T, N, K·C]`; dynamic `[B, K, I, N, N]`; prior `[K, G, N, N]`; scale `[B, C]`;
        out `[B, T, N, C]`.
    """
    subsets, channels = dynamic.size(1), scale.size(1)
    graphs = per_channel(dynamic, prior, channels).to(values.dtype)
    mixed = torch.einsum("btukc,bkcuv->btvc", values.unflatten(3, (subsets, channels)), graphs)
    return mixed.contiguous() * scale[:, None, None].to(mixed.dtype)


def per_channel(dynamic: Tensor, prior: Tensor, channels: int) -> Tensor:
    """`dynamic[b, k, ⌊cI / C⌋] + prior[k, c mod G]` for each channel c, as `[B, K, C, ...]`."""
    parts, groups = dynamic.size(2), prior.size(1)
    tiled = prior.unsqueeze(1).expand(-1, channels // groups, *prior.shape[1:]).flatten(1, 2)
    return (dynamic.unsqueeze(3) + tiled.unflatten(1, (parts, channels // parts))).flatten(2, 3)
