"""Argument checks of FreqMixFormer's operators. The kernels check nothing themselves."""

from torch import Tensor

from fedgraph.errors import InputError
from fedgraph.ops.checks import accumulation_dtype, activations, expect


def rank_one_maps(rows: Tensor, columns: Tensor, weight: Tensor) -> None:
    _axes("rows", rows, "groups", "maps", "joints")
    _axes("weight", weight, "mixtures", "maps", "joints")
    wide = accumulation_dtype(rows.dtype)
    expect("rows", rows, rows.shape, wide, rows)
    expect("columns", columns, rows.shape, wide, rows)
    expect("weight", weight, (weight.size(0), *rows.shape[1:]), wide, rows)


def channel_mix(values: Tensor, dynamic: Tensor, prior: Tensor, scale: Tensor) -> None:
    sequences, _, joints, width = activations("values", values)
    _axes("dynamic", dynamic, "sequences", "subsets", "parts", "joints", "joints")
    _axes("prior", prior, "subsets", "groups", "joints", "joints")
    subsets, parts, groups = dynamic.size(1), dynamic.size(2), prior.size(1)
    if width % (subsets * parts) or width % (subsets * groups):
        raise InputError(
            f"`values` has {width} channels, which {subsets} subsets of {parts} parts and {groups} groups "
            "cannot share equally."
        )
    wide = accumulation_dtype(values.dtype)
    expect("dynamic", dynamic, (sequences, subsets, parts, joints, joints), wide, values)
    expect("prior", prior, (subsets, groups, joints, joints), wide, values)
    expect("scale", scale, (sequences, width // subsets), wide, values)


def _axes(name: str, tensor: Tensor, *axes: str) -> None:
    """Only the first axis may be empty."""
    if tensor.dim() != len(axes) or any(size < 1 for size in tensor.shape[1:]):
        raise InputError(f"`{name}` must be [{', '.join(axes)}], but it is {list(tensor.shape)}.")
