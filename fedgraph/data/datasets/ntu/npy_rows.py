"""A `.npy` array of any size, read one row at a time."""

import math
import tokenize
from collections.abc import Iterator
from typing import IO

import numpy as np
from numpy.lib import format as npy_format

from fedgraph.data.files.tree import ZIP_ERRORS
from fedgraph.errors import InputError

MAX_ROW_BYTES = 2**27


class NpyRows:
    """The rows of the numeric array in `stream`, which may be a member of a zip. Messages call it `name`."""

    def __init__(self, stream: IO[bytes], name: str) -> None:
        self._stream, self._name = stream, name
        try:
            if npy_format.read_magic(stream) == (1, 0):
                self.shape, is_fortran, self._dtype = npy_format.read_array_header_1_0(stream)
            else:
                self.shape, is_fortran, self._dtype = npy_format.read_array_header_2_0(stream)
        except (*ZIP_ERRORS, SyntaxError, TypeError, tokenize.TokenError) as error:
            raise self._unreadable(error) from None
        self._row_bytes = math.prod(self.shape[1:]) * self._dtype.itemsize
        if self._dtype.kind not in "biuf" or min(self.shape, default=-1) < 0:
            raise self._unreadable(f"it is not rows of numbers, but {self._dtype} of shape {self.shape}")
        if not 0 < self._row_bytes <= MAX_ROW_BYTES:
            raise self._unreadable(f"a row of shape {self.shape[1:]} is empty or too large to be a clip")
        if is_fortran:
            raise InputError(f"{name} is in Fortran order. Save it again through np.ascontiguousarray.")

    def __len__(self) -> int:
        return self.shape[0]

    def __iter__(self) -> Iterator[np.ndarray]:
        for row in range(len(self)):
            try:
                content = self._stream.read(self._row_bytes)
            except ZIP_ERRORS as error:
                raise self._unreadable(error) from None
            if len(content) < self._row_bytes:
                raise self._unreadable(f"it is cut off in row {row + 1:,} of {len(self):,}")
            yield np.frombuffer(content, self._dtype).reshape(self.shape[1:])

    def _unreadable(self, cause: object) -> InputError:
        return InputError(f"{self._name} is not a readable NumPy array ({cause}). Copy or export it again.")
