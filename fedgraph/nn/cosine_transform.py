"""The discrete cosine transform (type II) and its inverse, by FFT."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.errors import InputError, unknown_name


def dct(x: Tensor, dim: int = -1, norm: str | None = None) -> Tensor:
    """The DCT-II along `dim`, of any length N, as `scipy.fft.dct` defines it.

        y[f] = 2 Σ_n x[n] · cos(π f (2n + 1) / 2N)

    Args:
        x: A real floating-point tensor. Half precision is transformed in float32.
        dim: The axis to transform.
        norm: None, or `"ortho"` for the orthonormal transform.
    """
    signal = _last_axis(x, dim, norm)
    if x.numel() == 0:
        return x.clone()
    length = signal.size(-1)
    spectrum = torch.view_as_real(torch.fft.rfft(signal, n=2 * length))[..., :length, :]
    coefficients = 2 * (spectrum * _half_sample_shift(signal)).sum(dim=-1)
    if norm == "ortho":
        coefficients = coefficients * _orthonormal_scale(signal)
    return coefficients.movedim(-1, dim).to(x.dtype)


def idct(x: Tensor, dim: int = -1, norm: str | None = None) -> Tensor:
    """The exact inverse of `dct` with the same arguments.

    y[n] = (x[0] / 2 + Σ_{f ≥ 1} x[f] · cos(π f (2n + 1) / 2N)) / N
    """
    coefficients = _last_axis(x, dim, norm)
    if x.numel() == 0:
        return x.clone()
    length = coefficients.size(-1)
    if norm == "ortho":
        coefficients = coefficients / _orthonormal_scale(coefficients)
    # `irfft` would add the last term itself, but the ONNX exporter cannot pad complex numbers.
    spectrum = F.pad(coefficients.unsqueeze(-1) * _half_sample_shift(coefficients), (0, 0, 0, 1)).contiguous()
    signal = torch.fft.irfft(torch.view_as_complex(spectrum), n=2 * length)[..., :length]
    return signal.movedim(-1, dim).to(x.dtype)


def _last_axis(x: Tensor, dim: int, norm: str | None) -> Tensor:
    """`x` with `dim` last, in a precision that `torch.fft` takes."""
    if norm not in (None, "ortho"):
        raise unknown_name("norm", norm, ["ortho"])
    if not x.is_floating_point():
        raise InputError(f"The DCT takes real floating-point numbers, not {x.dtype}. Call `.float()` first.")
    if not -x.dim() <= dim < x.dim():
        raise InputError(f"A tensor of shape {tuple(x.shape)} has no axis {dim} to transform.")
    return x.movedim(dim, -1).to(torch.promote_types(x.dtype, torch.float32))


def _half_sample_shift(like: Tensor) -> Tensor:
    """exp(iπf / 2N) as real pairs, `[N, 2]`."""
    length = like.size(-1)
    angle = torch.arange(length, dtype=like.dtype, device=like.device) * (math.pi / (2 * length))
    return torch.stack([angle.cos(), angle.sin()], dim=-1)


def _orthonormal_scale(like: Tensor) -> Tensor:
    length = like.size(-1)
    is_constant_term = torch.arange(length, device=like.device) == 0
    return (2 * length * (1 + is_constant_term.to(like.dtype))).rsqrt()
