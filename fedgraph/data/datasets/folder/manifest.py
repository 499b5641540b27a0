"""Reads `clips.csv`, which has one row per clip with its label and subject."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from difflib import get_close_matches
from typing import Any

from fedgraph.data.datasets.folder import workbook
from fedgraph.data.datasets.folder.cells import READING_COLUMNS, Time, parse_position, parse_split
from fedgraph.data.formats.common.files import fold
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options
from fedgraph.data.formats.common.rows import Row
from fedgraph.data.formats.common.tables import Table, find_table
from fedgraph.data.notices import Notice
from fedgraph.errors import InputError, unknown_name
from fedgraph.text import decode_text, snake_case

MANIFEST = "clips.csv"
MAX_MANIFEST_BYTES = 2**28
REQUIRED = ("path", "label", "subject")
OPTIONAL = ("site", "split", "start", "end", "layout", *READING_COLUMNS)

_OTHER_HEADINGS = {
    "file": "path",
    "file_name": "path",
    "filename": "path",
    "file_path": "path",
    "frame_dir": "path",
    "subject_id": "subject",
    "site_id": "site",
    "start_frame": "start",
    "end_frame": "end",
}
_TIME_HEADING = re.compile(r"(start|begin|end)_(?:time|s|secs?|seconds)")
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
    start: int | Time | None
    end: int | Time | None
    options: Options = NO_OPTIONS


@dataclass(frozen=True)
class Manifest:
    """`target` is the column that the entries' labels come from."""

    entries: list[Entry]
    notices: list[Notice]
    target: str = "label"


def column_names(header: list[str]) -> list[str]:
    """The header, with `file` as `path` and so on, unless another column has that name."""
    names = list(header)
    for other, usual in _OTHER_HEADINGS.items():
        # A second name for the path is ambiguous, unless it is PYSKL's name for the clip.
        if other in header and usual not in (names if other == "frame_dir" else header):
            names = [usual if name == other else name for name in names]
    return names


def manifest_table(text: str, name: object, required: tuple[str, ...] = REQUIRED) -> Table:
    """The manifest's table, which is known to have each required column once."""
    table = _find(text, name, len(REQUIRED)) or _find(text, name, len(REQUIRED) - 1)
    if table is None:
        raise InputError(f"{name} has no header with the columns {', '.join(required)}. Add it at the top.")
    columns = column_names(table.header)
    for column in (*REQUIRED, *OPTIONAL):
        if columns.count(column) > 1 and column not in READING_COLUMNS:
            raise InputError(f"{name}, line {table.line}: there are two columns '{column}'. Delete one.")
        if column in required and column not in columns:
            raise InputError(
                f"{name}, line {table.line}: no column '{column}', only {', '.join(columns)}. Add it."
            )
    return table


def _find(text: str, name: object, known_columns: int) -> Table | None:
    return find_table(text, name, lambda row: len({*column_names(row)} & {*REQUIRED}) >= known_columns)


def read_manifest(
    content: bytes, name: str, required: tuple[str, ...] = REQUIRED, target: str | None = None
) -> Manifest:
    """The rows of a CSV file or a workbook, labelled by the column `target`, or else by `label`.

    Labels, subjects and sites that differ only in case or spacing get one spelling.
    """
    target = snake_case(target or "label")
    if target == "label":
        table = manifest_table(_text(content, name), name, required)
    else:
        table = _with_target(manifest_table(_text(content, name), name, ("path", "subject")), target, name)
        required = REQUIRED
    if not table.rows:
        raise InputError(f"{name} lists no clips. Add a row for each, under the header.")
    columns = column_names(table.header)
    cells = {column: _cells(table, column) for column in (*REQUIRED, *OPTIONAL)}
    for column in (*REQUIRED, "site", "split"):
        empty = [row for row, cell in zip(table.rows, cells[column], strict=True) if not cell]
        if empty and (column in required or len(empty) < len(table.rows)):
            written = empty[0].cells[columns.index(column)]
            state = f"'{written}', which counts as empty" if written else "empty"
            heading = target if column == "label" else column
            others = f" (and on {len(empty) - 1} more lines)" if len(empty) > 1 else ""
            raise InputError(
                f"{name}, line {empty[0].line}: {heading} is {state}{others}. Fill it in, or delete the row."
            )

    warnings = list(_misspelt_columns(columns))
    for column in ("label", "subject", "site"):
        cells[column] = _one_spelling(cells[column])
        warnings += _similar_spellings(cells[column], column)
    for column, reason in _unrelated_columns(cells).items():
        warnings.append(f"the column '{column}' is ignored, since {reason}. Correct it or rename it.")
        cells[column] = [""] * len(table.rows)
    entries = [
        _entry({column: values[index] for column, values in cells.items()}, row.line, name)
        for index, row in enumerate(table.rows)
    ]
    return Manifest(entries, [Notice("manifest", f"{name}: {warning}", name) for warning in warnings], target)


def _with_target(table: Table, target: str, name: str) -> Table:
    """The table with a copy of the column `target` as its `label`."""
    if target not in table.header:
        raise unknown_name(f"column of {name} in data.target", target, filter(None, table.header))
    if table.header.count(target) > 1:
        raise InputError(f"{name}, line {table.line}: there are two columns '{target}'. Delete one.")
    index = table.header.index(target)
    header = ["" if column == "label" else column for column in table.header]
    rows = [Row(row.line, [*row.cells, row.cells[index]]) for row in table.rows]
    return replace(table, header=[*header, "label"], rows=rows)


def _text(content: bytes, name: str) -> str:
    if not name.lower().endswith(workbook.SUFFIXES):
        return decode_text(content, name)
    sheets = workbook.sheets_as_text(content, name)
    titles = [title for title, text in sheets.items() if _find(text, name, len(REQUIRED))]
    titles = titles or [title for title, text in sheets.items() if _find(text, name, len(REQUIRED) - 1)]
    if len(titles) > 1:
        raise InputError(
            f"{name} lists clips on the sheets '{titles[0]}' and '{titles[1]}'. Put all rows on one sheet, "
            "with a site column if need be, and hide or delete the other."
        )
    return sheets[titles[0]] if titles else ""


def _cells(table: Table, column: str) -> list[str]:
    columns = column_names(table.header)
    if column not in columns:
        return [""] * len(table.rows)
    index = columns.index(column)
    return ["" if row.cells[index] in _EMPTY else row.cells[index] for row in table.rows]


def _misspelt_columns(columns: list[str]) -> Iterator[str]:
    # `weight` is more likely the subject's than a misspelt `height`.
    absent = sorted(set(OPTIONAL) - {*columns, "height"})
    for column in sorted(set(columns) - {*REQUIRED, *OPTIONAL}):
        if (time := _TIME_HEADING.fullmatch(column)) and (
            usual := time[1].replace("begin", "start")
        ) in absent:
            yield f"the column '{column}' is ignored. To cut by it, call it '{usual}', with times as 65.2s."
        elif near := get_close_matches(column, absent, n=1, cutoff=0.75):
            yield f"the column '{column}' is ignored. Did you mean '{near[0]}'?"


def _unrelated_columns(cells: dict[str, list[str]]) -> dict[str, str]:
    """The columns that have one of our names but hold something else, such as a subject's height."""
    reasons = {
        name: f"none of its cells is {column.allowed}"
        for name, column in READING_COLUMNS.items()
        if any(cells[name]) and not any(map(column.parse, cells[name]))
    }
    for name, other in (("width", "height"), ("height", "width")):
        if any(cells[name]) and (other in reasons or not any(cells[other])):
            reasons.setdefault(name, "a picture's size needs both width and height")
    if len(set(cells["subject"])) > 1 and _one_spelling(cells["person"]) == cells["subject"]:
        reasons["person"] = "it repeats the subject, where it should hold a track's number"
    return reasons


def _one_spelling(values: Iterable[str]) -> list[str]:
    """Each value in its commonest spelling. `3.0` is what a data frame makes of `3`."""
    values = [re.sub(r"^(\d+)[.,]0$", r"\1", " ".join(value.split())) for value in values]
    spellings: dict[str, str] = {}
    for value, _ in sorted(Counter(values).items(), key=lambda item: (item[1], item[0])):
        spellings[fold(value)] = value
    return [spellings[fold(value)] for value in values]


def _similar_spellings(values: list[str], column: str) -> Iterator[str]:
    """`007` and `7`, or `arm raise` and `arm_raise`, may be one or two. Only the user can tell."""
    alike = defaultdict(list)
    for value in sorted(set(values)):
        alike[snake_case(fold(value)).lstrip("0") or value].append(value)
    for first, *others in alike.values():
        if others:
            pair = f"{column} '{first}' and {column} '{others[0]}'"
            yield f"{pair} count as two. If they are one, write them alike."


def _entry(cells: dict[str, str], line: int, name: object) -> Entry:
    where = f"{name}, line {line}"
    start, end = (
        parse_position(cells[column], f"{where}, {column}") if cells[column] else None
        for column in ("start", "end")
    )
    if start and end is not None and type(start) is not type(end):
        raise InputError(f"{where}: one of start and end is a time and the other a frame. Write both alike.")
    first, last = (each.seconds if isinstance(each, Time) else each for each in (start, end))
    if last is not None and last <= (first or 0):
        raise InputError(
            f"{where}: end {cells['end']} is not after start {cells['start'] or 0}. The end is not included."
        )
    return Entry(
        line=line,
        path=cells["path"].strip('"'),  # Windows' "Copy as path" adds quotes
        label=cells["label"],
        subject=cells["subject"],
        site=cells["site"],
        split=parse_split(cells["split"], where) if cells["split"] else "",
        layout=cells["layout"],
        start=start,
        end=end,
        options=_options(cells, where),
    )


def _options(cells: dict[str, str], where: str) -> Options:
    values: dict[str, Any] = {}
    for name, column in READING_COLUMNS.items():
        values[name] = column.parse(cells[name]) if cells[name] else None
        if cells[name] and values[name] is None:
            raise InputError(
                f"{where}: {name} is '{cells[name]}'. Write {column.allowed}, or leave it empty."
            )
    size = values.pop("width"), values.pop("height")
    if any(size) and not all(size):
        raise InputError(f"{where}: only one of width and height is given. Fill in both, or neither.")
    return Options(size=size if all(size) else None, **values)
