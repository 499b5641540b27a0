"""`clips.csv`: one row per clip, with its label and subject."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from difflib import get_close_matches

from fedgraph.console import log
from fedgraph.data.formats.common.files import fold
from fedgraph.data.formats.common.numbers import parse_whole_number
from fedgraph.data.formats.common.tables import Row, Table, find_table
from fedgraph.errors import InputError
from fedgraph.text import snake_case

MANIFEST = "clips.csv"
MAX_MANIFEST_BYTES = 2**28
REQUIRED = ("path", "label", "subject")
OPTIONAL = ("site", "split", "start", "end", "layout")

_OTHER_HEADINGS = {
    "file": "path",
    "file_name": "path",
    "filename": "path",
    "file_path": "path",
    "subject_id": "subject",
    "site_id": "site",
    "start_frame": "start",
    "end_frame": "end",
}
_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
# What R, pandas, Excel and databases write for an empty cell. A class may be called "none".
_EMPTY = ("", "NA", "N/A", "n/a", "#N/A", "NaN", "nan", "NULL", "null", "\\N", "-")


@dataclass(frozen=True)
class Entry:
    """One row. An optional cell that was left empty is "" or None."""

    line: int
    path: str
    label: str
    subject: str
    site: str
    split: str
    layout: str
    start: int | None
    end: int | None


def column_names(header: list[str]) -> list[str]:
    """The header, with `file` as `path` and so on, unless both are there."""
    usual = (_OTHER_HEADINGS.get(heading, heading) for heading in header)
    return [heading if name in header else name for heading, name in zip(header, usual, strict=True)]


def manifest_table(text: str, name: object) -> Table:
    """The manifest's table, which is known to have each required column once."""

    def with_columns(count: int) -> Table | None:
        return find_table(text, name, lambda row: len({*column_names(row)} & {*REQUIRED}) >= count)

    table = with_columns(len(REQUIRED)) or with_columns(len(REQUIRED) - 1)
    if table is None:
        raise InputError(f"{name} has no header with the columns {', '.join(REQUIRED)}. Add it at the top.")
    columns = column_names(table.header)
    for column in (*REQUIRED, *OPTIONAL):
        if columns.count(column) > 1:
            raise InputError(f"{name}, line {table.line}: there are two columns '{column}'. Delete one.")
        if column in REQUIRED and column not in columns:
            raise InputError(
                f"{name}, line {table.line}: no column '{column}', only {', '.join(columns)}. Add it."
            )
    return table


def read_manifest(text: str, name: object) -> list[Entry]:
    """The rows. Labels, subjects and sites that differ only in case or spacing get one spelling."""
    table = manifest_table(text, name)
    if not table.rows:
        raise InputError(f"{name} lists no clips. Add a row for each, under the header.")
    columns = column_names(table.header)
    for column in set(columns) - {*REQUIRED, *OPTIONAL}:
        if near := get_close_matches(column, set(OPTIONAL) - set(columns), n=1, cutoff=0.75):
            log.warning(f"{name}: the column '{column}' is ignored. Did you mean '{near[0]}'?")

    cells = {column: _cells(table.rows, columns, column) for column in (*REQUIRED, *OPTIONAL)}
    for column in (*REQUIRED, "site", "split"):
        empty = [row for row, cell in zip(table.rows, cells[column], strict=True) if not cell]
        if empty and (column in REQUIRED or len(empty) < len(table.rows)):
            written = empty[0].cells[columns.index(column)]
            state = f"'{written}', which counts as empty" if written else "empty"
            others = f" (and on {len(empty) - 1} more lines)" if len(empty) > 1 else ""
            raise InputError(
                f"{name}, line {empty[0].line}: {column} is {state}{others}. Fill it in, or delete the row."
            )
    for column in ("label", "subject", "site"):
        cells[column] = _one_spelling(cells[column])
        _warn_of_similar_spellings(cells[column], column, name)
    return [
        _entry({column: values[index] for column, values in cells.items()}, row.line, name)
        for index, row in enumerate(table.rows)
    ]


def _cells(rows: list[Row], columns: list[str], column: str) -> list[str]:
    if column not in columns:
        return [""] * len(rows)
    index = columns.index(column)
    return ["" if row.cells[index] in _EMPTY else row.cells[index] for row in rows]


def _one_spelling(values: Iterable[str]) -> list[str]:
    """Each value in its commonest spelling. `3.0` is what a data frame makes of `3`."""
    values = [re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(value.split())) for value in values]
    spellings: dict[str, str] = {}
    for value, _ in sorted(Counter(values).items(), key=lambda item: (item[1], item[0])):
        spellings[fold(value)] = value
    return [spellings[fold(value)] for value in values]


def _warn_of_similar_spellings(values: list[str], column: str, name: object) -> None:
    """`007` and `7`, or `arm raise` and `arm_raise`, may be one or two. Only the user can tell."""
    alike = defaultdict(list)
    for value in sorted(set(values)):
        alike[snake_case(fold(value)).lstrip("0") or value].append(value)
    for first, *others in alike.values():
        if others:
            log.warning(
                f"{name}: {column} '{first}' and {column} '{others[0]}' count as two. "
                "If they are one, write them alike."
            )


def _entry(cells: dict[str, str], line: int, name: object) -> Entry:
    where = f"{name}, line {line}"
    start, end = (
        parse_whole_number(cells[column], f"{where}, {column}") if cells[column] else None
        for column in ("start", "end")
    )
    if end is not None and end <= (start or 0):
        raise InputError(
            f"{where}: end {end} is not after start {start or 0}. The end frame is not included."
        )
    if cells["split"] and fold(cells["split"]) not in _SPLITS:
        raise InputError(f"{where}: the split is '{cells['split']}'. Write train, val or test.")
    return Entry(
        line=line,
        path=cells["path"].strip('"'),  # Windows' "Copy as path" adds quotes
        label=cells["label"],
        subject=cells["subject"],
        site=cells["site"],
        split=_SPLITS.get(fold(cells["split"]), ""),
        layout=cells["layout"],
        start=start,
        end=end,
    )
