"""Parses the cells of a manifest's optional columns."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from fedgraph.data.formats.common.files import fold
from fedgraph.data.formats.common.numbers import parse_whole_number
from fedgraph.errors import InputError

_SPLITS = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_SPLITS |= dict.fromkeys(("val", "valid", "validation"), "val")
_DECIMAL = r"\d+(?:[.,]\d+)?"
_CLOCK = re.compile(rf"(?:(\d+):(?=\d\d:))?(\d+):(?=[0-5]\d(?!\d))({_DECIMAL})")
_SECONDS = re.compile(rf"({_DECIMAL}) ?s(?:ecs?|econds?)?")
# A spreadsheet may save a duration as a time of day, and pandas as a number of days and a clock.
_TIME_OF_DAY = re.compile(r"(\d\d?)(:\d\d:[\d.,]+)\s?([ap])m")
_NO_DAYS = re.compile(r"^(?:0 days|1899-12-3[01]|1900-01-0[01])[ t]")


@dataclass(frozen=True)
class Time:
    """A `start` or `end` that was written as a time, and not as a frame number."""

    seconds: float


def parse_position(cell: str, where: str) -> int | Time:
    """A frame number, or a time such as `65.2s`, `1:05.2` or `0:01:05`."""
    text = _NO_DAYS.sub("", cell.lower().removeprefix("'"))
    if day := _TIME_OF_DAY.fullmatch(text):
        text = f"{int(day[1]) % 12 + 12 * (day[3] == 'p')}{day[2]}"
    if found := _CLOCK.fullmatch(text) or _SECONDS.fullmatch(text):
        parts = [float(part.replace(",", ".")) for part in found.groups() if part]
        return Time(sum(part * 60**power for power, part in enumerate(reversed(parts))))
    try:
        return parse_whole_number(cell, where)
    except InputError as error:
        raise InputError(f"{error} Write a time as 65.2s or 1:05.2.") from None


def parse_split(cell: str, where: str) -> str:
    if fold(cell) not in _SPLITS:
        raise InputError(f"{where}: the split is '{cell}'. Write train, val or test.")
    return _SPLITS[fold(cell)]


@dataclass(frozen=True)
class Column:
    """A column that says how a recording is read. A valid cell matches `pattern`, and means its group."""

    pattern: str
    convert: Callable[[str], Any]
    allowed: str

    def parse(self, cell: str) -> Any:
        """The cell's value, or None if it is not valid."""
        found = re.fullmatch(self.pattern, fold(cell).replace("−", "-"))
        return (self.convert(found[1].replace(",", ".")) or None) if found else None


# Pixels are whole, so a separator before three digits marks thousands.
_PIXELS = Column(
    r"(\d\d?[., '’]\d{3}|\d{2,5})(?:[.,]00?)?(?: ?px)?",
    lambda digits: int(re.sub(r"\D", "", digits)),
    "the picture's size in pixels, such as 1080",
)
READING_COLUMNS = {
    "fps": Column(
        r"(\d{1,4}(?:[.,]\d+)?(?:e\+?0*[0-2])?)(?: ?(?:fps|hz))?",
        float,
        "the frames in a second, such as 29.97",
    ),
    "width": _PIXELS,
    "height": _PIXELS,
    "person": Column(r"(\d{1,2})(?:[.,]0)?", int, "a track's number in `fedgraph data show`, from 1"),
    # A spreadsheet takes -y for a formula, unless an apostrophe comes first.
    "up": Column(r"['+]?(-?[xyz])", str, "x, y, z, -x, -y or -z"),
    "length_unit": Column(r"([cm]?m)", str, "m, cm or mm"),
}
