"""Argument checks of FreqMixFormer's operators. The kernels check nothing themselves."""

from torch import Tensor

from fedgraph.errors import InputError
from fedgraph.ops.checks import accumulation_dtype, activations, expect


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor, basis: Tensor | None) -> None:
    _axes("rows", rows, "groups", "maps", "joints")
    _axes("weight", weight, "mixtures", "maps", "joints")
    wide = accumulation_dtype(rows.dtype)
    expect("rows", rows, rows.shape, wide, rows)
    expect("columns", columns, rows.shape, wide, rows)
    expect("weight", weight, (weight.size(0), *rows.shape[1:]), wide, rows)
    if basis is not None:
        expect("basis", basis, (rows.size(2),) * 2, wide, rows)


def channel_mix(
    x: Tensor, weight: Tensor, bias: Tensor, dynamic: Tensor, prior: Tensor, gate_taps: Tensor
) -> None:
    sequences, _, joints, in_channels = activations("x", x)
    _axes("weight", weight, "subsets · channels", "in_channels")
    _axes("dynamic", dynamic, "sequences", "subsets", "parts", "joints", "joints")
    _axes("prior", prior, "subsets", "groups", "joints", "joints")
    rows, subsets, parts, groups = weight.size(0), dynamic.size(1), dynamic.size(2), prior.size(1)
    if rows == 0 or rows % (subsets * parts) or rows % (subsets * groups):
        raise InputError(
            f"`weight` has {rows} rows, which {subsets} subsets of {parts} parts and {groups} groups "
            "cannot share equally."
        )
    wide = accumulation_dtype(x.dtype)
    expect("weight", weight, (rows, in_channels), wide, x)
    expect("bias", bias, (rows,), wide, x)
    expect("dynamic", dynamic, (sequences, subsets, parts, joints, joints), wide, x)
    expect("prior", prior, (subsets, groups, joints, joints), wide, x)
    expect("gate_taps", gate_taps, (3,), wide, x)


def _axes(name: str, tensor: Tensor, *axes: str) -> None:
    """Only the first axis may be empty."""
    if tensor.dim() != len(axes) or any(size < 1 for size in tensor.shape[1:]):
        raise InputError(f"`{name}` must be [{', '.join(axes)}], but it is {list(tensor.shape)}.")
