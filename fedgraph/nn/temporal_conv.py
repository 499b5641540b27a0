"""Convolutions over the channels and frames of `[B, T, N, C]` activations."""

import torch
from torch import Tensor, nn

from fedgraph.ops import pointwise, temporal_conv
from fedgraph.ops.backend import check_backend


class Pointwise(nn.Module):
    """An affine map over the channels of every `stride`-th frame. Its weight is `[C′, C]`."""

    def __init__(
        self, in_channels: int, out_channels: int, stride: int = 1, *, backend: str = "auto"
    ) -> None:
        super().__init__()
        self.stride = stride
        self.backend = check_backend(backend)
        self.weight = nn.Parameter(torch.empty(out_channels, in_channels))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _initialise(self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return pointwise(x, self.weight, self.bias, self.stride, backend=self.backend)

    def extra_repr(self) -> str:
        return f"{self.weight.size(1)}, {self.weight.size(0)}, stride={self.stride}"


class TemporalConv(nn.Module):
    """A convolution along frames, padded with zeros to `⌈T / stride⌉`. Its weight is `[C′, C, taps]`."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        taps: int,
        stride: int = 1,
        dilation: int = 1,
        *,
        backend: str = "auto",
    ) -> None:
        super().__init__()
        self.stride = stride
        self.dilation = dilation
        self.backend = check_backend(backend)
        self.weight = nn.Parameter(torch.empty(out_channels, in_channels, taps))
        self.bias = nn.Parameter(torch.empty(out_channels))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        _initialise(self.weight, self.bias)

    def forward(self, x: Tensor) -> Tensor:
        return temporal_conv(x, self.weight, self.bias, self.stride, self.dilation, backend=self.backend)

    def extra_repr(self) -> str:
        out_channels, in_channels, taps = self.weight.shape
        return f"{in_channels}, {out_channels}, taps={taps}, stride={self.stride}, dilation={self.dilation}"


def _initialise(weight: Tensor, bias: Tensor) -> None:
    nn.init.kaiming_normal_(weight, mode="fan_out")
    bound = weight[0].numel() ** -0.5
    nn.init.uniform_(bias, -bound, bound)
