"""Importing weights that were trained with the authors' code."""

import pickle
from collections.abc import Mapping
from os import PathLike
from pathlib import Path

import torch
from torch import Tensor

from fedgraph.errors import InputError
from fedgraph.models.authors_keys import UNUSED, KeyTable, freqmixformer_keys, stgat_keys
from fedgraph.models.base import SkeletonModel
from fedgraph.models.freqmixformer import FreqMixFormer
from fedgraph.models.stgat import STGAT

_REMEDY = "Build the model with the size, layout, classes, frames and persons that it was trained with."


def load_authors_weights(model: SkeletonModel, source: str | PathLike[str] | Mapping[str, object]) -> None:
    """Copy a checkpoint of the authors' STGAT or FreqMixFormer into `model`.

    `model` is left unchanged unless every tensor fits.

    Args:
        model: An `STGAT` or a `FreqMixFormer` of the checkpoint's architecture.
        source: A `.safetensors` file, a `torch.save` file, or a state dict. Its keys may start with
            `module.`, and the weights may lie under `model`. No code in a file is run.
    """
    if isinstance(source, Mapping):
        name, content = "The state dict", source
    else:
        name, content = f"The checkpoint {source}", _read(Path(source))
    theirs = _unwrap(content, name)
    model.load_state_dict(convert(model, theirs, name))


def source_keys(model: SkeletonModel) -> KeyTable:
    """For each key of `model.state_dict()`, the authors' keys that fill it."""
    if isinstance(model, STGAT):
        table = stgat_keys(len(model.blocks))
    elif isinstance(model, FreqMixFormer):
        table = freqmixformer_keys(len(model.blocks))
    else:
        raise InputError(
            f"Only STGAT and FreqMixFormer take the authors' weights, not {type(model).__name__}."
        )
    sources = {}
    for key in model.state_dict():
        module, _, leaf = key.rpartition(".")
        if key not in table and module not in table:
            raise InputError(f"The authors' model has no counterpart of `{key}`. {_REMEDY}")
        sources[key] = table[key] if key in table else [f"{name}.{leaf}" for name in table[module]]
    return sources


def convert(model: SkeletonModel, theirs: Mapping[str, Tensor], name: str) -> dict[str, Tensor]:
    """A state dict for `model` from one under the authors' keys. `name` is what errors call it."""
    sources = source_keys(model)
    needed = [key for keys in sources.values() for key in keys]
    missing = [key for key in needed if key not in theirs]
    extra = sorted(key for key in theirs.keys() - needed if not UNUSED.fullmatch(key))
    if len(missing) > 0.9 * len(needed):
        raise InputError(
            f"{name} is not one of the authors' {type(model).__name__}: it lacks `{missing[0]}` and "
            f"{len(missing) - 1} more tensors. Check the file, and which of the two models it is for."
        )
    if missing or extra:
        verb, keys = ("lacks", missing) if missing else ("has no place in this model for", extra)
        raise InputError(f"{name} {verb} {len(keys)} tensor(s), such as `{keys[0]}`. {_REMEDY}")
    return {
        key: _join({source: theirs[source] for source in sources[key]}, ours, name)
        for key, ours in model.state_dict().items()
    }


def _join(parts: Mapping[str, Tensor], ours: Tensor, name: str) -> Tensor:
    """Their tensors end to end, without the axes of length 1 that `Conv2d` needs."""
    tensors = list(parts.values())
    if ours.dim() == 0:  # a count of batches, which side-by-side norms have in common
        tensors = tensors[:1]
    stackable = all(tensor.shape[1:] == tensors[0].shape[1:] for tensor in tensors)
    joined = torch.cat([torch.atleast_1d(tensor) for tensor in tensors]) if stackable else None
    if joined is None or joined.squeeze().shape != ours.squeeze().shape:
        found = " + ".join(f"`{key}` {list(tensor.shape)}" for key, tensor in parts.items())
        raise InputError(f"{name} has {found}, where this model needs {list(ours.shape)}. {_REMEDY}")
    return joined.reshape(ours.shape)


def _unwrap(content: object, name: str) -> dict[str, Tensor]:
    if isinstance(content, Mapping) and isinstance(content.get("model"), Mapping):
        content = content["model"]
    if not isinstance(content, Mapping) or not all(isinstance(value, Tensor) for value in content.values()):
        raise InputError(f"{name} holds no weights, neither at its top nor under `model`. Pass a state dict.")
    return {str(key).removeprefix("module."): tensor for key, tensor in content.items()}


def _read(path: Path) -> Mapping[str, object]:
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    if not path.is_file():
        raise InputError(f"There is no checkpoint file at {path}. Check the path.")
    try:
        if path.suffix == ".safetensors":
            return load_file(path)
        return torch.load(path, map_location="cpu", weights_only=True)
    except pickle.UnpicklingError as error:
        raise InputError(
            f"{path} is not a checkpoint of plain tensors, and other objects could run code when loaded. "
            "Where it was trained, save it again with `torch.save(model.state_dict(), path)`."
        ) from error
    except (SafetensorError, OSError, EOFError, LookupError, RuntimeError, ValueError) as error:
        raise InputError(
            f"Cannot read the checkpoint {path}: {error}. If it is cut off, copy it again."
        ) from error
