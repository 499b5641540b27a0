"""Choosing between the fused kernels and their references."""

import logging
from functools import cache

import torch

from fedgraph.errors import InputError, unknown_name

log = logging.getLogger("fedgraph")

BACKENDS = ("auto", "fused", "reference")


@torch.compiler.assume_constant_result
def resolve_backend(requested: str, device: torch.device | str) -> str:
    """What runs on `device`: `fused-cpu`, `fused-cuda` or `reference`.

    `auto` announces a fallback once, with its cause. `fused` raises an InputError instead.
    """
    return _resolve(requested, torch.device(device))


def fallback_reason(device: torch.device | str) -> str | None:
    """Why the fused kernels cannot run on `device`, or None if they can. The first call builds them."""
    return "the kernels are not written yet"


def check_backend(requested: str) -> str:
    """`requested`, if it is the name of a backend."""
    if requested not in BACKENDS:
        raise unknown_name("backend", requested, BACKENDS)
    return requested


@cache
def _resolve(requested: str, device: torch.device) -> str:
    if check_backend(requested) == "reference":
        return "reference"
    reason = fallback_reason(device)
    if reason is None:
        return f"fused-{device.type}"
    if requested == "fused":
        raise InputError(
            f"The fused kernels cannot run on {device}: {reason}\nUse backend 'auto' or 'reference'."
        )
    log.warning(f"Using the slower reference operators on {device}: {reason}")
    return "reference"
