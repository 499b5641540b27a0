"""The folder that `fedgraph episodes` writes: two tables, and an ELAN file for each recording."""

import os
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


class OutputFolder:
    """Checked when it is made, so that a fault is found before the recordings are scored.

    Attributes:
        names: For each recording's path, a short name that no other has.
    """

    def __init__(self, path: Path | None, recordings: Sequence[str]) -> None:
        unused = (Path(name) for name in _numbered("episodes") if not Path(name).exists())
        self.path = next(unused) if path is None else path.expanduser()
        self.names = _short_names(recordings)
        if file := next((each for each in (self.path, *self.path.parents) if each.is_file()), None):
            raise InputError(f"--out {self.path}: {file} is a file. Name a folder.")
        for recording in recordings:
            if was_edited(file := self._elan_file(recording)):
                raise InputError(
                    f"{file} has been saved by another program, and its changes would be lost. "
                    "Choose another --out, or move that file."
                )

    def write(self, records: Sequence[Record], page: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        episodes: list[Sequence[object]] = [
            ("path", "label", "start", "end", "start_seconds", "end_seconds", "probability")
        ]
        totals: list[Sequence[object]] = [("path", "label", "count", "frames", "seconds")]
        for record in records:
            path = _printable(record.path)
            episodes += [
                (path, each.label, *astuple(each)[:4], round(each.probability, 3)) for each in record.episodes
            ]
            totals += [(path, *astuple(each)) for each in record.totals]
            write_text(self._elan_file(record.path), elan_text(record))
        for name, text in {
            "episodes.csv": csv_text(episodes),
            "totals.csv": csv_text(totals),
            PAGE: page,
        }.items():
            write_text(self.path / name, text)

    def _elan_file(self, recording: str) -> Path:
        return self.path / f"{self.names[recording]}.eaf"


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
