"""Chooses between the fused kernels and their references."""

import logging
from functools import cache

import torch
from torch import Tensor

from fedgraph.errors import InputError, unknown_name
from fedgraph.ops import gpu_selection
from fedgraph.ops.build.loader import BuildError, load_extension
from fedgraph.ops.derivatives import transforms_active
from fedgraph.ops.precision import precision_of

log = logging.getLogger("fedgraph")

BACKENDS = ("auto", "fused", "reference")


@torch.compiler.assume_constant_result
def resolve_backend(requested: str, device: torch.device | str, precision: str = "fp32") -> str:
    """What runs on `device`: `fused-cpu`, `fused-cuda` or `reference`.

    `auto` announces a fallback once, with its cause. `fused` raises an InputError instead.
    """
    return _resolve(requested, torch.device(device), precision)


def fallback_reason(device: torch.device | str, precision: str = "fp32") -> str | None:
    """Why `auto` does not use the fused kernels on `device`, or None. The first call builds them."""
    device = torch.device(device)
    reason = _build_failure(device.type)
    if reason is None and device.type == "cuda":
        return gpu_selection.gpu_fallback_reason(device, precision)
    return reason


def runs_fused(requested: str, activation: Tensor) -> bool:
    """Whether an operator on `activation` goes to a kernel. If not, it goes to the reference."""
    # An exported program must load where fedgraph's operators do not exist.
    if torch.compiler.is_exporting():
        return False
    if requested == "auto" and activation.is_cuda and activation.dtype == torch.float64:
        return False
    precision = precision_of(activation) if activation.is_cuda else "fp32"
    fused = resolve_backend(requested, activation.device, precision) != "reference"
    return fused and activation.numel() > 0 and not transforms_active()


def runs_fused_on_cpu(requested: str, activation: Tensor) -> bool:
    """`runs_fused`, for an operator that a GPU leaves to torch's own libraries."""
    return activation.is_cpu and runs_fused(requested, activation)


def runs_fused_on_gpu(requested: str, activation: Tensor) -> bool:
    """`runs_fused`, for an operator of GPUs. `torch.compile` gets the reference, which it fuses itself."""
    return activation.is_cuda and not torch.compiler.is_compiling() and runs_fused(requested, activation)


def check_backend(requested: str) -> str:
    """`requested`, if it is the name of a backend."""
    if requested not in BACKENDS:
        raise unknown_name("backend", requested, BACKENDS)
    return requested


@cache
def _resolve(requested: str, device: torch.device, precision: str) -> str:
    if check_backend(requested) == "reference":
        return "reference"
    reason = _build_failure(device.type) if requested == "fused" else fallback_reason(device, precision)
    if reason is None:
        return f"fused-{device.type}"
    if requested == "fused":
        raise InputError(
            f"The fused kernels cannot run on {device}: {reason}\nUse backend 'auto' or 'reference'."
        )
    log.warning(f"Using the slower reference operators on {device}: {reason}")
    return "reference"


@cache
def _build_failure(kind: str) -> str | None:
    if kind not in ("cpu", "cuda"):
        return f"There are kernels for cpu and cuda, but none for {kind}."
    try:
        load_extension("cpu" if kind == "cpu" else "cuda")
    except BuildError as error:
        return str(error)
    return None
