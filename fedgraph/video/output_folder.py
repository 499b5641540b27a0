"""The folder that extraction fills: one array per video, a manifest, and an index of the videos."""

import csv
import hashlib
import io
import json
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from fedgraph.data.datasets.folder.manifest import MANIFEST, column_names, manifest_table
from fedgraph.data.formats.extracted import LAYOUT, read_extracted, write_extracted
from fedgraph.errors import InputError
from fedgraph.files import replacing, write_text
from fedgraph.text import decode_text
from fedgraph.video.body import Box

FORMAT_VERSION = 1
_COLUMNS = "path,label,subject,site,layout\n"


class OutputFolder:
    """Where skeletons go. A video is known by its SHA-256, so moving or renaming it changes nothing."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._index = path / ".extracted.json"
        self._names: dict[str, str] = self._read_index() if self._index.exists() else {}

    def _read_index(self) -> dict[str, str]:
        try:
            index = json.loads(decode_text(self._index.read_bytes(), self._index))
            if index["format_version"] != FORMAT_VERSION:
                raise ValueError(f"format version {index['format_version']}")
            return {digest: Path(name).name for digest, name in index["skeletons"].items()}
        except (ValueError, KeyError, TypeError, AttributeError) as error:
            raise InputError(f"{self._index} is not readable ({error}). Use a new --out folder.") from None

    def skeleton_path(self, video: Path, region: Box | None = None) -> Path:
        """The array of a video and region: the one it had before, or else a name that no other file has."""
        with video.open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest() + (f" {region}" if region else "")
        if digest not in self._names:
            present = (path.name for path in self.path.iterdir())
            taken = {name.casefold() for name in (*self._names.values(), *present)}
            names = (f"{video.stem}{'' if copy == 1 else f'-{copy}'}.npy" for copy in count(1))
            self._names[digest] = next(name for name in names if name.casefold() not in taken)
            self._write_index()
        return self.path / self._names[digest]

    def abandon(self, skeleton: Path) -> None:
        """Give up an unfinished skeleton, so that the next attempt can have its name."""
        unfinished(skeleton).unlink()
        self._names = {key: name for key, name in self._names.items() if name != skeleton.name}
        self._write_index()

    def _write_index(self) -> None:
        index = {"format_version": FORMAT_VERSION, "skeletons": self._names}
        write_text(self._index, json.dumps(index, indent=1))

    def list_in_manifest(self, skeleton: Path) -> None:
        """Add a row to fill in, in the separator and columns that the manifest has by now."""
        manifest = self.path / MANIFEST
        text = decode_text(manifest.read_bytes(), manifest) if manifest.exists() else _COLUMNS
        table = manifest_table(text, manifest)
        columns = column_names(table.header)
        listed = (row.cells[columns.index("path")].replace("\\", "/") for row in table.rows)
        if skeleton.name.casefold() in {Path(path).name.casefold() for path in listed}:
            return
        # A spreadsheet would take a leading = + - or @ for a formula.
        cells = {"path": ("" if skeleton.name[0].isalnum() else "./") + skeleton.name, "layout": LAYOUT}
        row = io.StringIO()
        csv.writer(row, delimiter=table.separator, lineterminator="\n").writerow(
            cells.get(column, "") for column in columns
        )
        text = text.rstrip("\n") + "\n" + row.getvalue()
        write_text(manifest, text if text.isascii() else "\ufeff" + text)  # Excel needs the mark


def unfinished(skeleton: Path) -> Path:
    """The file that holds the frames done so far."""
    return skeleton.with_name(f".{skeleton.name}.unfinished")


def load_frames(path: Path) -> tuple[list[np.ndarray], dict[str, Any]]:
    """The joints in each frame and the video's description. Both are empty if there is no file."""
    if not path.exists():
        return [], {}
    joints, description = read_extracted(path.read_bytes(), path)
    return list(joints), description


def save_frames(path: Path, frames: Sequence[np.ndarray], description: dict[str, Any] | None = None) -> None:
    with replacing(path) as partial, partial.open("wb") as stream:
        write_extracted(stream, np.stack(frames), description)
