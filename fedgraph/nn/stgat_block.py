"""The embedding and the residual block of STGAT (https://arxiv.org/abs/2208.08599)."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from fedgraph.nn.norm import BatchNormAct
from fedgraph.nn.residual_block import ResidualBlock
from fedgraph.nn.stgat_conv import STGATConv
from fedgraph.nn.temporal_conv import Pointwise, TemporalConv
from fedgraph.ops import pointwise, stgat_block
from fedgraph.ops.backend import runs_fused_on_gpu
from fedgraph.ops.block.layers import Layer, Plan
from fedgraph.ops.cpu_block import BlockKernel

SLOPE = 0.1


class MotionEmbedding(nn.Module):
    """Projects the coordinates x[t], and x[t] − x[t + offset] for each offset, side by side.

    Half of the channels go to the coordinates. A difference that reaches outside the clip is zero.
    """

    offsets = (-1, -2, 1, 2)

    def __init__(self, in_channels: int, out_channels: int, *, backend: str = "auto") -> None:
        super().__init__()
        self.backend = backend
        motion_width = out_channels // (2 * len(self.offsets))
        widths = [out_channels - motion_width * len(self.offsets), *[motion_width] * len(self.offsets)]
        self.signals = nn.ModuleList(Pointwise(in_channels, width, backend=backend) for width in widths)
        self.norm = BatchNormAct(out_channels, SLOPE, backend=backend)

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        signals = torch.cat([x, *(_difference(x, offset) for offset in self.offsets)], dim=3)
        weights, biases = zip(*(signal.parameters() for signal in self.signals), strict=True)
        projected = pointwise(signals, torch.block_diag(*weights), torch.cat(biases), backend=self.backend)
        return self.norm(projected, counts=counts)


class PointwiseEmbedding(nn.Module):
    """Projects features that already hold the motion."""

    def __init__(self, in_channels: int, out_channels: int, *, backend: str = "auto") -> None:
        super().__init__()
        self.projection = Pointwise(in_channels, out_channels, backend=backend)
        self.norm = BatchNormAct(out_channels, SLOPE, backend=backend)

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        return self.norm(self.projection(x), counts=counts)


class Shortcut(nn.Module):
    """The residual path of a block that changes the width or the frame rate."""

    def __init__(
        self, in_channels: int, out_channels: int, stride: int = 1, *, backend: str = "auto"
    ) -> None:
        super().__init__()
        self.conv = Pointwise(in_channels, out_channels, stride, backend=backend)
        self.norm = BatchNormAct(out_channels, backend=backend)

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        return self.norm(self.conv(x), counts=counts)


class STGATBlock(ResidualBlock):
    """Attention, a feed-forward layer and a temporal convolution, on `[B, T, N, C]`.

    With λ a leaky ReLU, and each R the identity unless the block changes the width or has a stride:

        h₁ = λ(BN(attention(x)) + R₁(x))
        h₂ = λ(BN(feed_forward(h₁)) + R₂(x))
        out = λ(BN(temporal(h₂)) + R₃(h₂))
    """

    def __init__(self, attention: STGATConv, taps: int, stride: int) -> None:
        super().__init__()
        channels, width, backend = attention.in_channels, attention.out_channels, attention.backend
        self.attention = attention
        self.attention_norm = BatchNormAct(width, SLOPE, backend=backend)
        self.feed_forward = Pointwise(width, width, backend=backend)
        self.feed_forward_norm = BatchNormAct(width, SLOPE, backend=backend)
        self.temporal = TemporalConv(width, width, taps, stride, backend=backend)
        self.temporal_norm = BatchNormAct(width, SLOPE, backend=backend)
        shapes: Sequence[tuple[int, int]] = [(channels, 1), (channels, 1), (width, stride)]
        if channels == width and stride == 1:
            shapes = []
        self.shortcuts = nn.ModuleList(Shortcut(size, width, step, backend=backend) for size, step in shapes)
        self.use_kernel(
            BlockKernel("stgat_block", width, stride, taps), (attention.num_joints, channels), backend
        )

    def forward(self, x: Tensor, counts: Tensor | None = None) -> Tensor:
        """`counts[b]` says how many identical sequences `x[b]` stands for."""
        attention = self.attention
        whole = not attention.per_frame and attention.prior.dtype == torch.float32
        if whole and runs_fused_on_gpu(attention.backend, x):
            return self._as_one_operator(x, counts)
        if attention.per_frame:
            return self.layer_by_layer(counts, x)
        return self.compute(counts, x, constants=attention._wiring())

    def layer_by_layer(self, counts: Tensor | None, *activations: Tensor) -> Tensor:
        (x,) = activations
        hidden = self.attention_norm(self.attention(x), self._residual(0, x, counts), counts)
        hidden = self.feed_forward_norm(self.feed_forward(hidden), self._residual(1, x, counts), counts)
        return self.temporal_norm(self.temporal(hidden), self._residual(2, hidden, counts), counts)

    def _as_one_operator(self, x: Tensor, counts: Tensor | None) -> Tensor:
        pairs: list[tuple[Any, Any]] = [
            (self.attention.output, self.attention_norm),
            (self.feed_forward, self.feed_forward_norm),
            (self.temporal, self.temporal_norm),
            *((shortcut.conv, shortcut.norm) for shortcut in self.shortcuts),
        ]
        layers = [Layer(conv.weight, conv.bias, norm.weight, norm.bias) for conv, norm in pairs]
        strides, norms = [conv.stride for conv, _ in pairs], [norm.settings(counts) for _, norm in pairs]
        return stgat_block(
            x, self.attention._weights(), layers, Plan(self.attention._wiring(), strides, norms)
        )

    def _residual(self, index: int, x: Tensor, counts: Tensor | None) -> Tensor:
        return self.shortcuts[index](x, counts) if len(self.shortcuts) else x


def _difference(x: Tensor, offset: int) -> Tensor:
    gap = min(abs(offset), x.size(1))
    earlier, later = x[:, : x.size(1) - gap], x[:, gap:]
    if offset < 0:
        return F.pad(later - earlier, (0, 0, 0, 0, gap, 0))
    return F.pad(earlier - later, (0, 0, 0, 0, 0, gap))
