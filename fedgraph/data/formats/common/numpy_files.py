"""`.npy` and `.npz` files, with sizes checked first and object arrays passed through the allow-list."""

import io
import math
import tokenize
import zipfile
import zlib
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from fedgraph.data.formats.common.safe_pickle import load_pickle
from fedgraph.errors import InputError

MAX_ARRAY_BYTES = 2**32


def read_npy(content: bytes, name: object) -> np.ndarray:
    """The array in the content of a `.npy` file. Messages call it `name`."""
    return read_array(io.BytesIO(content), len(content), name)


def read_npz(content: bytes, name: object, wanted: tuple[str, ...]) -> tuple[str, np.ndarray]:
    """The first of the `wanted` arrays that a `.npz` file holds, or else its only array, with its key."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            if any(member.endswith("/data.pkl") for member in members):
                raise InputError(f"{name} was written by torch.save. Save the joints with numpy.save.")
            keys = [key for key in wanted if key in members] or list(members)
            if len(keys) != 1 and not set(keys) & set(wanted):
                raise InputError(
                    f"{name} holds the arrays {keys}, and none is known to be the joints. "
                    f"Save the joints alone, or under one of these keys: {', '.join(wanted)}."
                )
            member = members[keys[0]]
            if member.file_size > MAX_ARRAY_BYTES:
                raise InputError(
                    f"{name} unpacks to {member.file_size:,} bytes, past the limit of {MAX_ARRAY_BYTES:,}. "
                    "Cut the recording into parts."
                )
            with archive.open(member) as stream:
                return keys[0], read_array(stream, member.file_size, name)
    except InputError:
        raise
    # RuntimeError is zipfile's word for an encrypted member; the last three follow from wrong offsets.
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError, OSError, ValueError) as error:
        raise InputError(f"{name} is not a readable .npz file ({error}). Copy or export it again.") from None


def read_array(stream: IO[bytes], size: int, name: object) -> np.ndarray:
    """The array that comes next in a stream of `size` bytes."""
    try:
        is_first_version = npy_format.read_magic(stream) == (1, 0)
        read_header = (
            npy_format.read_array_header_1_0 if is_first_version else npy_format.read_array_header_2_0
        )
        shape, is_fortran, dtype = read_header(stream)
        if not dtype.hasobject:
            needed, held = math.prod(shape) * dtype.itemsize, size - stream.tell()
            if not 0 <= needed <= held:
                raise ValueError(f"it is cut off: shape {shape} needs {needed:,} bytes and it holds {held:,}")
            return np.frombuffer(stream.read(needed), dtype).reshape(shape, order="F" if is_fortran else "C")
    except (ValueError, SyntaxError, TypeError, tokenize.TokenError) as error:
        raise InputError(
            f"{name} is not a readable NumPy array ({error}). Copy or export it again."
        ) from None
    array = load_pickle(stream, name)
    if not isinstance(array, np.ndarray):
        raise InputError(f"{name} promises an array and holds a {type(array).__name__}. Export it again.")
    return np.asarray(array)
