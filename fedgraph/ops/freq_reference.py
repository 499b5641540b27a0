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


def channel_mix(values: Tensor, dynamic: Tensor, static: Tensor) -> Tensor:
    """Aggregate over joints, each channel with its own graph.

    out[b, t, v, c] = Σ_k Σ_u values[b, t, u, k·C + c] · (dynamic[b, k, ⌊cI / C⌋] + static[k, c mod G])[u, v]

    Shapes:
        values `[B, T, N, K·C]`; dynamic `[B, K, I, N, N]`; static `[K, G, N, N]`; out `[B, T, N, C]`.
    """
    subsets, parts, groups = dynamic.size(1), dynamic.size(2), static.size(1)
    channels = values.size(3) // subsets
    by_channel = static.repeat(1, channels // groups, 1, 1).unflatten(1, (parts, channels // parts))
    graphs = (dynamic.unsqueeze(3) + by_channel).flatten(2, 3).to(values.dtype)
    return torch.einsum("btukc,bkcuv->btvc", values.unflatten(3, (subsets, channels)), graphs).contiguous()
