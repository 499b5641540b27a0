"""Messages and state: named tensors and plain values, nested in dicts and lists."""

import hashlib
import json
from collections.abc import Callable, Iterator
from typing import Any

import safetensors.numpy
import safetensors.torch
import torch
from torch import Tensor

from fedgraph.training.weights import Weights

Payload = dict[str, Any]

_STRUCTURE = "structure"
_TENSOR = "$tensor"


def named_tensors(value: Any, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Tensor]]:
    """Every tensor in a payload, with the keys that lead to it."""
    if isinstance(value, Tensor):
        yield path, value
    elif isinstance(value, dict | list | tuple):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from named_tensors(item, (*path, str(key)))


def size_in_bytes(payload: Payload) -> int:
    """The bytes of its tensors. Names and plain values, a few kilobytes, are not counted."""
    return sum(tensor.nbytes for _, tensor in named_tensors(payload))


def digest(payload: Payload) -> str:
    """SHA-256 over its tensors' names, types, shapes and bytes."""
    checksum = hashlib.sha256()
    for path, tensor in sorted(named_tensors(payload), key=lambda entry: entry[0]):
        checksum.update(json.dumps([path, str(tensor.dtype), tensor.shape]).encode())
        checksum.update(tensor.detach().cpu().flatten().contiguous().view(torch.uint8).numpy().data)
    return checksum.hexdigest()


def encode(payload: Payload) -> bytes:
    """A safetensors file, whose metadata holds the plain values as JSON."""
    tensors: Weights = {}

    def set_aside(path: tuple[str, ...], tensor: Tensor) -> Payload:
        name = "/".join(key.replace("%", "%25").replace("/", "%2F") for key in path)
        # safetensors refuses tensors that share memory.
        tensors[name] = tensor.detach().to("cpu", copy=True, memory_format=torch.contiguous_format)
        return {_TENSOR: name}

    metadata = {_STRUCTURE: json.dumps(_replace_tensors(payload, set_aside))}
    try:
        arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    except TypeError:  # a type that NumPy lacks, such as bfloat16
        return safetensors.torch.save(tensors, metadata)
    # The same file, several times sooner than from the writer for torch.
    return safetensors.numpy.save(arrays, metadata)


def decode(encoded: bytes) -> Payload:
    """The inverse of `encode`. It runs no code from its input."""
    tensors = safetensors.torch.load(encoded)
    header = json.loads(encoded[8 : 8 + int.from_bytes(encoded[:8], "little")])
    return json.loads(
        header["__metadata__"][_STRUCTURE],
        object_hook=lambda entry: tensors[entry[_TENSOR]] if entry.keys() == {_TENSOR} else entry,
    )


def _replace_tensors(
    value: Any, replace: Callable[[tuple[str, ...], Tensor], Any], path: tuple[str, ...] = ()
) -> Any:
    if isinstance(value, Tensor):
        return replace(path, value)
    if isinstance(value, dict):
        if not all(isinstance(key, str) for key in value):
            # JSON would turn them into strings, and a resumed run would then miss them.
            raise TypeError(f"The keys of a message or state must be strings; see '{'/'.join(path)}'.")
        return {key: _replace_tensors(item, replace, (*path, key)) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_replace_tensors(item, replace, (*path, str(at))) for at, item in enumerate(value)]
    return value
