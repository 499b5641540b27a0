"""A pickle of many arrays, opened without holding the arrays in memory.

Unpickling keeps up to two copies of every array until the end. Here their bytes go to a scratch file,
and each array is a `Deferred` call that `load` makes when it is wanted. The allow-list is `safe_pickle`'s.
"""

import io
import pickle
from collections.abc import Callable
from typing import IO, Any, ClassVar

import numpy as np

from fedgraph.data.formats.common.safe_pickle import load_pickle
from fedgraph.errors import InputError

# Anything this long is an array's content, and not a key or a name.
_MIN_CONTENT_LENGTH = 1024
_CONTENT_OPCODES = pickle.BINBYTES + pickle.BINUNICODE + pickle.BINSTRING + pickle.BYTEARRAY8


class Deferred:
    """A call that has not been made yet, and the pickled state of its result."""

    __slots__ = ("arguments", "function", "state")

    def __init__(self, function: Callable[..., Any], *arguments: Any) -> None:
        self.function, self.arguments, self.state = function, arguments, None

    def __setstate__(self, state: Any) -> None:
        self.state = state


def open_pickle(stream: IO[bytes], scratch: IO[bytes], name: object) -> Any:
    """The pickle's content, with a `Deferred` for each array. They last as long as `scratch` is open."""
    try:
        return _SpillingUnpickler(stream, scratch, name).load()
    except (InputError, OSError):
        raise
    except Exception as error:  # a damaged pickle can raise nearly anything
        cause = "it is cut off" if isinstance(error, EOFError) else repr(error)
        raise InputError(f"{name} is not a readable pickle ({cause}). Copy or export it again.") from error


def load(value: Any) -> Any:
    """The array that a `Deferred` stands for. Any other value comes back as it is."""
    try:
        return _evaluate(value)
    except Exception as error:
        raise InputError(f"its array is damaged ({error})") from error


def _evaluate(value: Any) -> Any:
    if not isinstance(value, Deferred):
        return value
    result = value.function(*map(_evaluate, value.arguments))
    if value.state is not None:
        result.__setstate__(tuple(map(_evaluate, value.state)))
    return result


def _read_back(scratch: IO[bytes], start: int, size: int, is_text: bool) -> bytes | str:
    scratch.seek(start)
    content = scratch.read(size)
    return content.decode() if is_text else content


def _spilling(read_opcode: Callable[[Any], None]) -> Callable[[Any], None]:
    def read_and_spill(unpickler: Any) -> None:
        read_opcode(unpickler)
        content, scratch = unpickler.stack[-1], unpickler.scratch
        if len(content) >= _MIN_CONTENT_LENGTH:
            is_text, start = isinstance(content, str), scratch.tell()
            size = scratch.write(content.encode() if is_text else content)
            unpickler.stack[-1] = Deferred(_read_back, scratch, start, size, is_text)

    return read_and_spill


# The standard library's unpickler in Python, since the one in C has no hook for an opcode.
class _SpillingUnpickler(pickle._Unpickler):
    dispatch: ClassVar[dict[int, Callable[[Any], None]]] = {
        opcode: _spilling(read) if opcode in _CONTENT_OPCODES else read
        for opcode, read in pickle._Unpickler.dispatch.items()
    }

    def __init__(self, stream: IO[bytes], scratch: IO[bytes], name: object) -> None:
        super().__init__(stream, encoding="latin1")
        self.scratch, self._name = scratch, name

    def find_class(self, module: str, name: str) -> Any:
        # A pickle of this one name gives what the allow-list has for it, or the allow-list's refusal.
        allowed = load_pickle(
            io.BytesIO(pickle.GLOBAL + f"{module}\n{name}\n".encode() + pickle.STOP), self._name
        )

        def call(*arguments: Any) -> Any:
            if any(isinstance(argument, Deferred) for argument in arguments):
                return Deferred(allowed, *arguments)
            result = allowed(*arguments)
            # An array is made empty, and its content follows as its state.
            return Deferred(allowed, *arguments) if isinstance(result, np.ndarray) else result

        return call
