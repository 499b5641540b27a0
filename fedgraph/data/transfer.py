"""Moves batches to a GPU without waiting for it.

Reading a value from a GPU waits for all the work that is queued there. So the host keeps its own copy of
what it sent, and a model reads shapes, bones and absent persons from that.
"""

from copy import copy
from functools import lru_cache

import torch
from torch import Tensor
from torch.utils.weak import WeakIdKeyDictionary
from torch_geometric.data import Batch

# What `collate` shares between batches of one shape.
_TOPOLOGY = ("edge_index", "batch")
# For each tensor that was sent: its original, and the versions of both at that time.
_originals = WeakIdKeyDictionary()


def to_device(batch: Batch, device: torch.device) -> Batch:
    """`batch` on `device`. Its topology is copied once for all batches of its shape."""
    if device.type == "cpu":
        return batch.to(device)
    moved = copy(batch)
    for key, value in batch.items():
        if isinstance(value, Tensor):
            moved[key] = (_send_once if key in _TOPOLOGY else send)(value, device)
    return moved


def upload(tensor: Tensor, device: torch.device) -> Tensor:
    """`tensor.to(device)`, queued behind the device's other work."""
    if device.type == "cpu" or not tensor.is_cpu:
        return tensor.to(device)
    return tensor.pin_memory().to(device, non_blocking=True)


def host_copy(tensor: Tensor) -> Tensor:
    """The host's copy of a tensor that `to_device` sent, or of a view of one. Failing that, `tensor`."""
    if tensor.is_cpu or torch.compiler.is_compiling():
        return tensor
    original, versions = _originals.get(tensor if tensor._base is None else tensor._base, (None, None))
    if original is None or versions != (original._version, tensor._version):
        return tensor
    return original.as_strided(tensor.shape, tensor.stride(), tensor.storage_offset())


def send(tensor: Tensor, device: torch.device) -> Tensor:
    """`upload`, which also keeps the tensor for `host_copy`."""
    sent = upload(tensor, device)
    # Tensors made in inference mode have no version.
    versioned = not (tensor.is_inference() or sent.is_inference())
    if versioned and tensor.is_cpu and tensor.is_contiguous() and tensor.storage_offset() == 0:
        _originals[sent] = tensor, (tensor._version, sent._version)
    return sent


@lru_cache(maxsize=8)
def _send_once(tensor: Tensor, device: torch.device) -> Tensor:
    # The cache outlives an evaluation, and autograd refuses tensors made in inference mode.
    with torch.inference_mode(False):
        return send(tensor, device)
