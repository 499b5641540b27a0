"""The temporal convolution and the batch norm. A GPU leaves the convolution to torch's own libraries."""

import torch
from torch import Tensor

import fedgraph.ops.dense.cpu  # noqa: F401  (registers the kernels)
from fedgraph.errors import InputError
from fedgraph.ops.backend import runs_fused_on_cpu, runs_fused_on_gpu
from fedgraph.ops.dense import checks, cuda, reference
from fedgraph.ops.dense.settings import NormSettings
from fedgraph.ops.precision import autocast, widen


def temporal_conv(
    x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1, dilation: int = 1, *, backend: str = "auto"
) -> Tensor:
    """Convolve `[B, T, N, C]` along its frames, with zero padding, into `[B, ⌈T / stride⌉, N, C′]`.

    `weight` is `[C′, C, taps]`, for an odd number of taps.
    """
    x, weight, bias = autocast(x), widen(weight), widen(bias)
    checks.temporal_conv(x, weight, bias, stride, dilation)
    if runs_fused_on_cpu(backend, x):
        return torch.ops.fedgraph.temporal_conv(x, weight, bias, stride, dilation)
    return reference.temporal_conv(x, weight, bias, stride, dilation)


def pointwise(x: Tensor, weight: Tensor, bias: Tensor, stride: int = 1, *, backend: str = "auto") -> Tensor:
    """An affine map `[C′, C]` over the channels of every `stride`-th frame of `[B, T, N, C]`."""
    return temporal_conv(x, weight.unsqueeze(-1), bias, stride, backend=backend)


def batch_norm_act(
    x: Tensor,
    weight: Tensor,
    bias: Tensor,
    running_mean: Tensor,
    running_var: Tensor,
    *,
    residual: Tensor | None = None,
    counts: Tensor | None = None,
    batches: Tensor | None = None,
    training: bool,
    momentum: float = 0.1,
    eps: float = 1e-5,
    slope: float = 1.0,
    backend: str = "auto",
) -> Tensor:
    """Batch norm over all axes but the last, plus `residual`, then a leaky ReLU of `slope`.

    In training, `x[b]` enters the statistics `counts[b]` times, and the running ones are updated in place.
    So is the counter `batches`.
    """
    residual = None if residual is None else residual.to(x.dtype)
    counts = None if counts is None else widen(counts)
    running = {"running_mean": widen(running_mean), "running_var": widen(running_var)}
    checks.batch_norm_act(x, residual, counts, slope, weight=widen(weight), bias=widen(bias), **running)
    if training and counts is None and x.numel() == x.size(-1):
        raise InputError("Batch norm cannot train on one value per channel. Use more or longer clips.")
    # The CUDA kernels update the running statistics themselves, and only float32 ones.
    if runs_fused_on_gpu(backend, x) and running_mean.dtype == running_var.dtype == torch.float32:
        settings = NormSettings(running_mean, running_var, batches, counts, training, momentum, eps, slope)
        return cuda.BatchNormAct.apply(x, widen(weight), widen(bias), residual, settings)
    if training and batches is not None:
        batches.add_(1)
    if not runs_fused_on_cpu(backend, x):
        return reference.batch_norm_act(
            x, weight, bias, running_mean, running_var, residual, counts, training, momentum, eps, slope
        )
    given = None if training else torch.stack(list(running.values()))
    y, statistics = torch.ops.fedgraph.batch_norm_act(
        x, widen(weight), widen(bias), residual, counts, given, eps, slope
    )
    if training:
        rows = x.numel() // x.size(-1) if counts is None else counts.sum() * (x[0].numel() // x.size(-1))
        reference.update_running(running_mean, running_var, statistics[0], statistics[1], rows, momentum)
    return y
