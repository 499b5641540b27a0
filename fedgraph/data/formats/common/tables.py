"""Delimited tables, whatever the separator, and with titles, comments and empty rows around them."""

import csv
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, pairwise

from fedgraph.console import log
from fedgraph.data.formats.common.rows import PackedRow, Row
from fedgraph.errors import InputError
from fedgraph.text import snake_case

SEPARATORS = ("\t", ";", ",", "|", " ")
MAX_TITLE_ROWS = 50
OPENING_CHARACTERS = 2**16

_PACKED_FROM_CHARACTERS = 2**23
_LINE, _BLANKS = re.compile(r"[^\n]*\n|[^\n]+"), re.compile(r"[^\S\n]+")
# How spreadsheets keep the zeros of 007: ="007" or '007.
_KEPT_AS_TEXT = re.compile(r"""="(.*)"|'(\d+)""")
_UNIT = re.compile(r"[(\[]?(units?|[cm]?m|px|pixels?|m?s|sec|frames?|[xyzv]|%)[)\]]?", re.IGNORECASE)
_SUMMARY = re.compile(r"(grand )?(totals?|sum|average|mean):?", re.IGNORECASE)
_RULE = re.compile(r":?[-=]{3,}:?")


@dataclass(frozen=True)
class Table:
    """A header in snake case, found on `line`, and rows that are all as wide as it."""

    header: list[str]
    rows: list[Row]
    separator: str
    line: int


def split_rows(text: str, separator: str, name: object) -> Iterator[Row]:
    """The rows that hold anything. With a space as the separator, any run of blanks separates."""
    lines = (found[0] for found in _LINE.finditer(text))
    if separator == " ":
        lines = (_BLANKS.sub(" ", each) for each in lines)
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    kind = PackedRow if len(text) >= _PACKED_FROM_CHARACTERS else Row
    line = 1
    try:
        for cells in reader:
            cells = [cell.strip() for cell in cells]
            if any(cell and not _RULE.fullmatch(cell) for cell in cells):
                yield kind(line, cells)
            line = reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{name}, line {line}: {error}. Look for a quote that is never closed.") from None


def rows_from(first: Row, text: str, separator: str, name: object) -> list[Row]:
    """The rows of a table that starts with `first`. It is refused if a stray quote would hide some."""
    rows = [row for row in split_rows(text, separator, name) if row.line >= first.line]
    if '"' not in text:
        return rows
    # Two stray quotes make valid CSV, in which one cell holds all the rows between them.
    lines, width = text.split("\n"), len(without_empty_end(first.cells))
    for start, following in pairwise([*(row.line for row in rows), len(lines) + 1]):
        if lines[start - 1].count('"') % 2 and any(
            line.count(separator) >= width - 1 and line.strip(separator)
            for line in lines[start : following - 1]
        ):
            raise InputError(
                f"{name}, line {start}: a quote is opened and not closed, so the rows below it would be "
                "lost. Close the quote, or delete it."
            )
    return rows


def find_table(text: str, name: object, is_header: Callable[[list[str]], bool]) -> Table | None:
    """The table under the first row that `is_header` accepts, with whichever separator gives that row."""
    opening = text[:OPENING_CHARACTERS]
    for separator in SEPARATORS:
        for candidate in islice(split_rows(opening, separator, name), MAX_TITLE_ROWS + 1):
            if is_header(_headings(candidate)):
                return table_under(candidate, text, separator, name)
    return None


def opening_rows(text: str, name: object) -> Iterator[tuple[str, list[Row]]]:
    """Each separator, and the rows at the top of the text that it gives."""
    opening = text[:OPENING_CHARACTERS]
    for separator in SEPARATORS:
        if separator in opening:
            yield separator, list(islice(split_rows(opening, separator, name), MAX_TITLE_ROWS + 1))


def table_under(header: Row, text: str, separator: str, name: object) -> Table:
    """The table of the rows after `header`, which may have been put together from several rows."""
    rows = rows_from(header, text, separator, name)[1:]
    # NumPy's `savetxt` puts "# " before the header, which is then one cell longer than the rows.
    if header.cells[0] == "#" and rows and len(rows[0].cells) == len(header.cells) - 1:
        header = Row(header.line, header.cells[1:])
    return _table(header, rows, separator, name)


def _headings(row: Row) -> list[str]:
    return [snake_case(cell) for cell in without_empty_end(row.cells)]


def _table(header_row: Row, rows: list[Row], separator: str, name: object) -> Table:
    header = _headings(header_row)
    kept = []
    for row in rows:
        cells = without_empty_end(row.cells)
        is_comment = cells[0].startswith("#") and (len(cells) == 1 or cells[0].startswith("# "))
        is_header_again = snake_case(cells[-1]) == header[-1] and _headings(row) == header
        if is_comment or is_header_again:
            continue
        if len(cells) > len(header):
            raise InputError(
                f"{name}, line {row.line}: {len(cells)} cells, but the header on line {header_row.line} has "
                f"{len(header)}. Put quotes around any value that holds {separator!r}, or save the file "
                "with another separator."
            )
        cells = [_unwrapped(cell) if cell.startswith(("=", "'")) else cell for cell in cells]
        kept.append(row.with_cells(cells + [""] * (len(header) - len(cells))))
    if kept and _is_units(kept[0]):
        log.warning("%s, line %d is a row of units, and is left out.", name, kept.pop(0).line)
    if kept and _is_totals(kept[-1]):
        log.warning("%s, line %d is a row of totals, and is left out.", name, kept.pop().line)
    return Table(header, kept, separator, header_row.line)


def _is_units(row: Row) -> bool:
    return all(cell in ("", "-") or _UNIT.fullmatch(cell) for cell in row.cells)


def _is_totals(row: Row) -> bool:
    words = [cell for cell in row.cells if re.search(r"[^\W\d_]{2}", cell)]
    return len(words) == 1 and _SUMMARY.fullmatch(words[0]) is not None


def without_empty_end(cells: list[str]) -> list[str]:
    """The cells before any trailing separators."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def _unwrapped(cell: str) -> str:
    wrapped = _KEPT_AS_TEXT.fullmatch(cell)
    return (wrapped[1] or wrapped[2] or "") if wrapped else cell
