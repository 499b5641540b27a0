"""The folder that `fedgraph episodes` writes: two tables, and an ELAN file for each recording."""

import os
from codecs import BOM_UTF8
from collections.abc import Iterator, Sequence
from dataclasses import astuple
from itertools import count
from pathlib import Path

from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.prediction.episodes.elan import elan_text, was_edited
from fedgraph.prediction.episodes.record import Record
from fedgraph.spreadsheet import csv_text

PAGE = "episodes.html"

_EPISODES = "episodes.csv"
_COLUMNS = ("path", "label", "start", "end", "start_seconds", "end_seconds", "probability")


class OutputFolder:
    """Checked when it is made, so that a fault is found before the recordings are scored.

    Attributes:
        names: For each recording's path, a short name that no other has.
    """

    def __init__(self, path: Path | None, recordings: Sequence[str], truth: Path | None) -> None:
        unused = (Path(name) for name in _numbered("episodes") if not Path(name).exists())
        self.path = next(unused) if path is None else path.expanduser()
        self.names = _short_names(recordings)
        if file := next((each for each in (self.path, *self.path.parents) if each.is_file()), None):
            raise InputError(f"--out {self.path}: {file} is a file. Name a folder.")
        if (table := self.path / _EPISODES).is_file() and _holds_labels(table, truth):
            raise InputError(f"{table} holds your own labels, which would be lost. Choose another --out.")
        for recording in recordings:
            if was_edited(file := self._elan_file(recording)):
                raise InputError(
                    f"{file} has been saved by another program, and its changes would be lost. "
                    "Choose another --out, or move that file."
                )

    def write(self, records: Sequence[Record], page: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        episodes: list[Sequence[object]] = [_COLUMNS]
        totals: list[Sequence[object]] = [("path", "label", "count", "frames", "seconds")]
        for record in records:
            path = _printable(record.path)
            episodes += [
                (path, each.label, *astuple(each)[:4], round(each.probability, 3)) for each in record.episodes
            ]
            totals += [(path, *astuple(each)) for each in record.totals]
            write_text(self._elan_file(record.path), elan_text(record))
        for name, text in ((_EPISODES, csv_text(episodes)), ("totals.csv", csv_text(totals))):
            write_text(self.path / name, text if text.isascii() else "\ufeff" + text)  # Excel needs the mark
        write_text(self.path / PAGE, page)

    def _elan_file(self, recording: str) -> Path:
        return self.path / f"{self.names[recording]}.eaf"


def _holds_labels(table: Path, truth: Path | None) -> bool:
    """Whether a file with the name of our table is the truth, or has columns of someone else's."""
    is_truth = truth is not None and truth.exists() and table.samefile(truth)
    header = table.read_bytes().removeprefix(BOM_UTF8).splitlines()[:1]
    return is_truth or header != [",".join(_COLUMNS).encode()]


def _short_names(recordings: Sequence[str]) -> dict[str, str]:
    """Each file's name without its ending. Where two are alike, the folders that differ come first."""
    paths = [Path(os.path.abspath(Path(each).expanduser())) for each in recordings]  # noqa: PTH100 (a link keeps its name)
    stems = [path.name if path.is_dir() else path.stem for path in paths]
    shared = len(os.path.commonprefix([path.parent.parts for path in paths]))  # noqa: RUF071 (of whole parts)
    names: dict[str, str] = {}
    for recording, path, stem in zip(recordings, paths, stems, strict=True):
        folders = path.parent.parts[shared:] if stems.count(stem) > 1 else ()
        taken = {name.casefold() for name in names.values()}
        candidates = _numbered(_printable("-".join([*folders, stem])))
        names[recording] = next(name for name in candidates if name.casefold() not in taken)
    return names


def _numbered(name: str) -> Iterator[str]:
    yield name
    yield from (f"{name}-{number}" for number in count(2))


def _printable(path: str) -> str:
    """A file's name may hold bytes that are not UTF-8."""
    return os.fsencode(path).decode(errors="replace")
