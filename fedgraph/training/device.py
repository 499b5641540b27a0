"""The device and the threads that a process trains with."""

import os
import re
from collections.abc import Iterator
from contextlib import contextmanager

import torch

from fedgraph.errors import InputError


def resolve_device(requested: str) -> torch.device:
    if requested == "auto":
        return torch.device("cuda", 0) if torch.cuda.is_available() else torch.device("cpu")
    if not re.fullmatch(r"cpu|cuda(:\d+)?", requested):
        raise InputError(f"Unknown device '{requested}'. Choose auto, cpu, cuda or cuda:N.")
    if requested == "cpu":
        return torch.device("cpu")
    index = int(requested.partition(":")[2] or 0)
    if index >= torch.cuda.device_count():
        raise InputError(
            f"There is no '{requested}': torch sees {torch.cuda.device_count()} GPUs. Use --device cpu."
        )
    return torch.device("cuda", index)


def usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def worker_device(requested: str, local_number: int) -> torch.device:
    """A machine's workers take its GPUs in turn, unless `cuda:N` puts them all on one."""
    device = resolve_device(requested)
    if device.type == "cuda" and ":" not in requested:
        return torch.device("cuda", local_number % torch.cuda.device_count())
    return device


def processor_name(device: torch.device) -> str:
    """What, beside the software and the threads, decides how sums are rounded."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return f"a CPU with {torch.backends.cpu.get_cpu_capability()}"


@contextmanager
def reproducible_torch(threads: int) -> Iterator[None]:
    """Fix the threads, which decide the order of sums on a CPU, and restore the caller's after."""
    threads_before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.enable_grad():
            yield
    finally:
        torch.set_num_threads(threads_before)
