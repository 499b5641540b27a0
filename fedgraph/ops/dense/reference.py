"""The convolution and the batch norm in plain PyTorch: the test oracle, and the fallback."""

import torch
import torch.nn.functional as F
from torch import Tensor


def temporal_conv(x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1, dilation: int = 1) -> Tensor:
    """Convolve along frames with zero padding. `weight` is `[C′, C, taps]`, for an odd number of taps."""
    weight, bias, taps = weight.to(x.dtype), bias.to(x.dtype), weight.size(2)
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
