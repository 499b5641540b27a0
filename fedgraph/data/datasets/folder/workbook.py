"""Turns a manifest saved as an Excel workbook into CSV text."""

import csv
import io
import re
import warnings
from datetime import datetime, time, timedelta
from typing import Any
from zipfile import ZipFile

from fedgraph.errors import InputError

SUFFIXES = (".xlsx", ".xlsm")
_MAX_UNPACKED_BYTES = 2**30


def sheets_as_text(content: bytes, name: object) -> dict[str, str]:
    """Each visible sheet by its title, with a line for each row, so that line numbers are row numbers."""
    from openpyxl import load_workbook

    try:
        with ZipFile(io.BytesIO(content)) as archive:
            if sum(member.file_size for member in archive.infolist()) > _MAX_UNPACKED_BYTES:
                raise ValueError("it unpacks to over 1 GiB")
        # openpyxl warns of the styles and validations that it does not read.
        with warnings.catch_warnings(action="ignore"):
            book = load_workbook(io.BytesIO(content), read_only=True, data_only=True)
            return {sheet.title: _text(sheet) for sheet in book.worksheets if sheet.sheet_state == "visible"}
    except Exception as error:  # A damaged workbook raises whatever its zip or XML parser does.
        raise InputError(
            f"{name} cannot be read as an Excel workbook ({error}). Save it again without a password, "
            "as .xlsx or as 'CSV UTF-8'."
        ) from None


def _text(sheet: Any) -> str:
    sheet.reset_dimensions()  # Some programs write a wrong size, which would cut rows off.
    text = io.StringIO()
    csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(_shown, row) for row in sheet.rows)
    return text.getvalue()


def _shown(cell: Any) -> str:
    """A cell as Excel shows it, where that matters: 007 keeps its zeros, and 1:05 stays 1:05."""
    value, pattern = cell.value, cell.number_format or ""
    if isinstance(value, time):
        value = datetime.combine(datetime.min, value) - datetime.min
    if isinstance(value, timedelta):
        minutes, seconds = divmod(value.total_seconds(), 60)
        start = f"{minutes // 60:.0f}:{minutes % 60:02.0f}"
        return f"{start}:{seconds:06.3f}" if "s" in pattern else start
    if type(value) in (int, float) and value == int(value):
        return str(int(value)).zfill(len(pattern) if re.fullmatch("0+", pattern) else 0)
    return "" if value is None else " ".join(str(value).splitlines())
