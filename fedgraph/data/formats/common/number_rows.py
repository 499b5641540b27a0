"""Reads a table that has one frame a line and no usable header."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np

from fedgraph.data.arrays import Floats, Indices
from fedgraph.data.formats.common.numbers import is_number, parse_numbers
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.tables import (
    MAX_TITLE_ROWS,
    SEPARATORS,
    rows_from,
    split_rows,
    without_empty_end,
)
from fedgraph.data.notices import Notice
from fedgraph.skeleton.joint_names import parse_joint_name
from fedgraph.text import first_few

# Split at its commas, such a line would pass for numbers with spaces between their thousands.
_SPACED_DECIMAL_COMMAS = re.compile(r"(?<!\S)(?:-?\d+,\d+ +){5}")
_MIN_NUMBERS = 6
_MIN_NAMES = 5


@dataclass(frozen=True)
class NumberRows:
    """The whole lines of a table.

    Attributes:
        values: (lines, columns), without the text at either end of a line.
        labels: The text that starts each line, such as a time of day. Empty if there is none.
        positions: Where each line comes among all `count` lines, of which the rest are broken.
        joints: The joints that a row above the numbers names, in its order.
    """

    values: Floats
    labels: list[str]
    positions: Indices
    count: int
    joints: list[str]
    notices: list[Notice]


def _find_first_row(text: str, name: str) -> tuple[str, list[Row]] | None:
    """The separator, and the rows up to the first one of numbers. None if the text has no such row."""
    opening = text[: 2**16]
    for separator in (" ",) if _SPACED_DECIMAL_COMMAS.search(opening) else SEPARATORS:
        rows = []
        for row in islice(split_rows(opening, separator, name), MAX_TITLE_ROWS + 1):
            rows.append(row)
            if _is_data(row):
                return separator, rows
    return None


def read_number_rows(text: str, name: str) -> NumberRows | None:
    """None if no line is numbers. One of another length than the rest is a gap, and one of text a comment."""
    found = _find_first_row(text, name)
    if found is None:
        return None
    separator, top = found
    header = top[-1].cells if _is_column_numbers(top[-1]) else None
    rows = [
        row
        for row in rows_from(top[-1], text, separator, name)
        if row.cells != header and any(c and is_number(c) for c in row.cells[:3])
    ]
    widths = [len(without_empty_end(row.cells)) for row in rows]
    width = Counter(widths).most_common(1)[0][0] if rows else 0
    is_whole = [filled <= width <= len(row.cells) for row, filled in zip(rows, widths, strict=True)]
    whole = [row for row, ok in zip(rows, is_whole, strict=True) if ok]
    start, end = _number_columns(whole, width)
    values = parse_numbers([row.with_cells(row.cells[start:end]) for row in whole], name)
    labels = [" ".join(row.cells[:start]) for row in whole] if start else []

    notices = []
    if broken := [str(row.line) for row, ok in zip(rows, is_whole, strict=True) if not ok]:
        notices.append(broken_lines(name, broken, width))
    values = values.reshape(len(whole), end - start)
    return NumberRows(values, labels, np.flatnonzero(is_whole), len(rows), _named_joints(top[:-1]), notices)


def broken_lines(name: str, lines: list[str], width: int) -> Notice:
    where = f"{name}, line {first_few(lines, 5)}"
    return Notice(
        "unreadable_frames", f"{where}: not {width} numbers like the others, so kept as a gap.", name
    )


def _is_data(row: Row) -> bool:
    cells = without_empty_end(row.cells)
    numbers = sum(is_number(cell) for cell in cells)
    return numbers >= _MIN_NUMBERS and numbers > 0.9 * len(cells)


def _is_column_numbers(row: Row) -> bool:
    """Whether the row is a header of 0, 1, 2 and so on, as pandas writes for an array."""
    cells = without_empty_end(row.cells)
    numbers = [int(match[1]) for cell in cells if (match := re.fullmatch(r"(\d{1,6})([.,]0+)?", cell))]
    return len(numbers) >= max(len(cells) - 3, _MIN_NUMBERS) and bool((np.diff(numbers) == 1).all())


def _number_columns(rows: list[Row], width: int) -> tuple[int, int]:
    """Where the numbers start and end. A column of text has no number in its first lines."""

    def is_text(column: int) -> bool:
        cells = [row.cells[column] for row in rows[:5]]
        return any(cells) and not any(cell and is_number(cell) for cell in cells)

    start = max((column + 1 for column in range(min(width, 3)) if is_text(column)), default=0)
    return start, width - len(list(takewhile(is_text, range(width - 1, start, -1))))


def _named_joints(rows: list[Row]) -> list[str]:
    for row in reversed(rows):
        joints = list(dict.fromkeys(parsed.joint for cell in row.cells if (parsed := parse_joint_name(cell))))
        if len(joints) >= _MIN_NAMES:
            return joints
    return []
