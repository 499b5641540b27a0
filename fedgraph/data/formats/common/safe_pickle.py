"""Other people's pickles, read through an allow-list of NumPy arrays and builtin containers.

A pickle is a program that may call anything it can name. Here it can name only what `_ALLOWED` holds.
NumPy's own constructors can be made to read bytes as pointers, so checked replacements are used.
"""

import math
import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np

from fedgraph.errors import InputError


class RefusedPickleError(InputError):
    """The pickle asks for something outside the allow-list."""


class _Dtype:
    """A plain dtype: a type code and a byte order. The pickle's flags and fields are ignored."""

    def __init__(self, code: str, *_align_and_copy: bool) -> None:
        self.value = np.dtype(str(code))
        if self.value.kind not in "biufcSUO":
            raise ValueError(f"arrays of type {self.value} are not supported")

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.value = self.value.newbyteorder(state[1])


class _Array(np.ndarray):
    """An array whose pickled state is checked before NumPy sees it."""

    def __setstate__(self, state: Any) -> None:
        version, shape, dtype, is_fortran, content = state
        if dtype.value.hasobject and len(content) != math.prod(shape):
            raise ValueError("an array's shape does not match its content")
        super().__setstate__((version, shape, dtype.value, is_fortran, content))


def _empty_array(*_type_shape_and_code: object) -> np.ndarray:
    return _Array((0,), np.int8)


def _array_from_buffer(buffer: bytes, dtype: _Dtype, shape: Any, order: Any, axes: Any = None) -> np.ndarray:
    values = np.frombuffer(buffer, dtype.value)
    array = values.reshape(shape, order=order) if axes is None else values.reshape(shape).transpose(axes)
    return array.view(_Array)


def _scalar(dtype: _Dtype, content: bytes | str) -> Any:
    if not content:
        return dtype.value.type()
    return np.frombuffer(_bytes(content) if isinstance(content, str) else content, dtype.value)[0]


def _bytes(text: str = "", _encoding: str = "latin1") -> bytes:
    return text.encode("latin1")


_CONTAINERS = (dict, list, tuple, set, frozenset, complex)
_ALLOWED: dict[str, Any] = {
    "numpy.ndarray": None,  # only ever an argument of `_reconstruct`, so it need not be callable
    "numpy.dtype": _Dtype,
    "numpy.core.multiarray._reconstruct": _empty_array,
    "numpy.core.multiarray.scalar": _scalar,
    "numpy.core.numeric._frombuffer": _array_from_buffer,
    "collections.OrderedDict": OrderedDict,
    "_codecs.encode": _bytes,  # how protocol 2 spells bytes
    "builtins.bytes": _bytes,
    **{f"builtins.{container.__name__}": container for container in _CONTAINERS},
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        usual = module.replace("numpy._core", "numpy.core").replace("__builtin__", "builtins")
        if f"{usual}.{name}" not in _ALLOWED:
            raise RefusedPickleError(ascii(f"{module}.{name}"))
        return _ALLOWED[f"{usual}.{name}"]


def load_pickle(stream: IO[bytes], name: object) -> Any:
    """Unpickle `stream` as it is read, without a second copy in memory. Messages call it `name`.

    Arrays come back as a subclass of `ndarray`, which `np.asarray` removes without a copy.
    """
    try:
        return _Unpickler(stream, encoding="latin1").load()  # latin1 reads Python 2's arrays
    except RefusedPickleError as wanted:
        raise RefusedPickleError(
            f"{name} is a pickle that asks for {wanted}, so it was refused and nothing in it was run. "
            "Save it again with only NumPy arrays, numbers, strings, lists and dicts."
        ) from None
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = str(error) or type(error).__name__
        raise InputError(f"{name} is not a readable pickle ({cause}). Copy or export it again.") from error
