"""A row of a table."""

import marshal
from functools import lru_cache
from typing import Self


class Row:
    """The cells of one row, without stray spaces, and the 1-based line that it starts on."""

    def __init__(self, line: int, cells: list[str]) -> None:
        self.line, self._cells = line, cells

    @property
    def cells(self) -> list[str]:
        return self._cells

    def with_cells(self, cells: list[str]) -> Self:
        return type(self)(self.line, cells)


class PackedRow(Row):
    """A row of a long table. As strings, its cells would take seven times the memory of their text."""

    def __init__(self, line: int, cells: list[str]) -> None:
        self.line, self._packed = line, marshal.dumps(cells)

    @property
    def cells(self) -> list[str]:
        return _unpacked(self._packed)


_unpacked = lru_cache(maxsize=4)(marshal.loads)
