"""Times alternating steps, and counts the memory that they keep for the backward pass."""

import gc
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager

import torch
from torch import Tensor

MIN_ROUNDS = 3
MAX_ROUNDS = 50


def time_interleaved(
    steps: Mapping[str, Callable[[], object]], device: torch.device, seconds: float
) -> dict[str, list[float]]:
    """The times of each warmed-up step, taken alternately so that other load slows them equally.

    There are at least `MIN_ROUNDS` rounds, and more until `seconds` have passed.
    """
    times: dict[str, list[float]] = {name: [] for name in steps}
    gc.collect()
    deadline = time.perf_counter() + seconds
    for done in range(MAX_ROUNDS):
        if done >= MIN_ROUNDS and time.perf_counter() > deadline:
            break
        for name, step in steps.items():
            times[name].append(time_once(step, device))
    return times


def time_once(step: Callable[[], object], device: torch.device) -> float:
    """The seconds that `step` takes, its queued GPU work included."""
    _synchronize(device)
    start = time.perf_counter()
    step()
    _synchronize(device)
    return time.perf_counter() - start


@contextmanager
def saved_for_backward(parameters: Iterable[Tensor]) -> Iterator[dict[int, int]]:
    """Yield the size in bytes of each storage that autograd saves in the block, parameters aside."""
    excluded = {parameter.untyped_storage().data_ptr() for parameter in parameters}
    sizes: dict[int, int] = {}

    def record(tensor: Tensor) -> Tensor:
        storage = tensor.untyped_storage()
        if storage.data_ptr() not in excluded:
            sizes[storage.data_ptr()] = storage.nbytes()
        return tensor.detach()

    with torch.autograd.graph.saved_tensors_hooks(record, lambda tensor: tensor):
        yield sizes


def _synchronize(device: torch.device) -> None:
    if device.type == "cuda":
        torch.cuda.synchronize(device)
