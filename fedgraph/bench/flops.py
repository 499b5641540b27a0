"""The floating-point operations of a step's matrix products, two per multiply-add.

A step counts as three forward passes. Work that an implementation repeats, such as an aggregation that it
recomputes in backward or queries that it projects once per slot, is not counted for it.
"""

from collections.abc import Mapping
from typing import Any

from fedgraph.nn.frequency_attention import SUBSETS

HEADS = 8
WINDOW = 3
_PER_MULTIPLY_ADD = 3 * 2


def dense(nodes: int, in_channels: int, out_channels: int, taps: int = 1) -> int:
    return _PER_MULTIPLY_ADD * nodes * in_channels * out_channels * taps


def window_graph(nodes: int, joints: int, channels: int) -> int:
    return dense(nodes, WINDOW * joints, channels)


def window_mix(nodes: int, joints: int, in_channels: int, out_channels: int) -> int:
    return dense(nodes, HEADS * in_channels, WINDOW * joints + out_channels)


def stgat_conv(nodes: int, joints: int, in_channels: int, out_channels: int) -> int:
    scores = 2 * dense(nodes, in_channels, out_channels) + window_graph(nodes, joints, out_channels)
    return scores + window_mix(nodes, joints, in_channels, out_channels)


def frequency_attention(nodes: int, joints: int, in_channels: int, out_channels: int) -> int:
    return dense(nodes, in_channels, SUBSETS * out_channels) + dense(nodes, SUBSETS * joints, out_channels)


def stgat(plan: Mapping[str, Any], sequences: int, frames: int, joints: int) -> int:
    total, channels = 0, plan["embedding"]
    for width, stride in zip(plan["widths"], plan["strides"], strict=True):
        nodes, frames = sequences * frames * joints, -(-frames // stride)
        kept = sequences * frames * joints
        total += stgat_conv(nodes, joints, channels, width)
        total += dense(nodes, width, width) + dense(kept, width, width, plan["taps"])
        if channels != width or stride > 1:
            total += 2 * dense(nodes, channels, width) + dense(kept, width, width)
        channels = width
    return total


def freqmixformer(plan: Mapping[str, Any], sequences: int, frames: int, joints: int) -> int:
    total, channels = 0, plan["widths"][0]
    for stage, (width, depth) in enumerate(zip(plan["widths"], plan["depths"], strict=True)):
        for stride in [2 if stage else 1] + [1] * (depth - 1):
            nodes, frames = sequences * frames * joints, -(-frames // stride)
            kept, branch = sequences * frames * joints, width // 5
            total += frequency_attention(nodes, joints, channels, width)
            total += dense(nodes, width, 3 * branch) + dense(kept, width, 2 * branch)
            total += 2 * dense(kept, branch, branch, taps=5) + dense(kept, frames, branch)
            if stride > 1:
                total += dense(nodes + kept, channels, width)
            channels = width
    return total + dense(sequences * frames * joints, sum(plan["widths"][:-1]), channels)
