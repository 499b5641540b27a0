"""Numbers in tables: decimal points or commas, digit groups, and the many spellings of "missing"."""

import re
import unicodedata
from collections.abc import Sequence

import numpy as np

from fedgraph.data.formats.common.rows import Row
from fedgraph.errors import InputError

_MISSING = {"", "-", "–", "—", "?", ".", "na", "n/a", "#n/a", "null", "none", "\\n"}
_MISSING |= {"nan", "-nan", "-nan(ind)"}
_INFINITE = {"inf", "+inf", "-inf", "infinity", "-infinity", "∞", "-∞"}  # a Kinect's untracked joint
_STATES = {"tracked": 2.0, "inferred": 1.0, "nottracked": 0.0}  # a Kinect's tracking states
_PLAIN = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}([.,])\d{3}(\1\d{3})*((?!\1)[.,]\d*)?")
_EITHER_WAY = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
_BLANK_GROUP = re.compile(r"(?<=\d)[\s'’](?=\d{3}(\D|$))")


def is_number(cell: str) -> bool:
    """Whether the cell is a number under either decimal mark, or says that one is missing."""
    cell = _tidied(cell)
    return _value(cell, ".") is not None or _value(cell, ",") is not None


def parse_numbers(rows: Sequence[Row], name: object) -> np.ndarray:
    """Rows of equal width as a matrix, with NaN for what is missing. One decimal mark holds for all."""
    values = np.empty((len(rows), len(rows[0].cells)) if rows else 0)
    try:
        for at, row in enumerate(rows):
            values[at] = [cell or "nan" for cell in row.cells]
    except ValueError:
        rows = [row.with_cells([_tidied(cell) for cell in row.cells]) for row in rows]
        mark = _decimal_mark(rows, name)
        for at, row in enumerate(rows):
            values[at] = _row_values(row, mark, name)
    return np.where(np.abs(values) <= np.finfo(np.float32).max, values, np.nan)


def parse_whole_number(cell: str, where: str) -> int:
    """A count such as a frame number. `1.000` is refused, since it can mean one or a thousand."""
    tidy = _tidied(cell)
    if _EITHER_WAY.fullmatch(tidy):
        raise InputError(f"{where}: '{cell}' can be read two ways. Write a whole number with no separator.")
    value = _value(tidy, "," if "," in tidy else ".")
    if value is None or not value.is_integer() or value < 0:
        raise InputError(f"{where}: '{cell}' is not a whole number of frames, 0 or more.")
    return int(value)


def _tidied(cell: str) -> str:
    return _BLANK_GROUP.sub("", unicodedata.normalize("NFKC", cell).replace("−", "-").lower())


def _decimal_mark(rows: Sequence[Row], name: object) -> str:
    """The mark of the first cell that can be read one way only."""
    doubtful = None
    for row in rows:
        for cell in row.cells:
            marks = [mark for mark in ".," if _value(cell, mark) is not None]
            if len(marks) == 1:
                return marks[0]
            if marks and "," in cell:
                doubtful = doubtful or (row.line, cell)
    if doubtful:
        raise InputError(
            f"{name}, line {doubtful[0]}: the comma in '{doubtful[1]}' could mark decimals or thousands. "
            "Save the file with decimal points and no thousands separator."
        )
    return "."


def _row_values(row: Row, mark: str, name: object) -> list[float]:
    values = []
    for cell in row.cells:
        value = _value(cell, mark)
        if value is None:
            cause = f"does not use the decimal mark '{mark}' of the cells before it"
            raise InputError(
                f"{name}, line {row.line}: '{cell}' {cause if is_number(cell) else 'is not a number'}. "
                "Correct it, or leave the cell empty if the value is missing."
            )
        values.append(value)
    return values


def _value(cell: str, mark: str) -> float | None:
    if cell in _MISSING or cell in _INFINITE:
        return float("nan")
    if cell in _STATES:
        return _STATES[cell]
    group = "," if mark == "." else "."
    if group in cell:
        grouped = _GROUPED.fullmatch(cell)
        if not grouped or grouped[1] != group:
            return None
    plain = cell.replace(group, "").replace(mark, ".")
    return float(plain) if _PLAIN.fullmatch(plain) else None
