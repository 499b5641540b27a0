"""Finding a recording's files from a path as someone typed it, in folders or in zips."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import Self

from fedgraph.data.files.tree import MAX_FILE_BYTES, File, FileTree
from fedgraph.errors import InputError


@dataclass(frozen=True)
class Place:
    """A file or folder on disk and, if that is a zip, a path within it."""

    on_disk: Path
    within: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "/".join((self.on_disk.as_posix(), *self.within))


def read_file(file: File, max_bytes: int = MAX_FILE_BYTES) -> bytes:
    try:
        return file.read(max_bytes)
    except InputError as reason:
        raise InputError(f"{file.path}: {reason}. Check the file, or cut it into parts.") from None


def fold(name: str) -> str:
    """The form in which names are compared: any case, spacing, or encoding of accents."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


class Finder:
    """Looks paths up as Windows and macOS would. Files in zips can be read until the `with` block ends.

    Attributes:
        dropped_starts: What was left off the paths that were found by their ends.
    """

    def __init__(self) -> None:
        self.dropped_starts: set[str] = set()
        self._open = ExitStack()
        self._folders: dict[Path, dict[str, list[Path]]] = {}
        self._zips: dict[Path, dict[str, list[File]]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def locate(self, typed: str, base: Place, *, by_end: bool = True) -> Place | None:
        """Where a path leads from `base`. With `by_end`, one from another computer is found by its end."""
        path = PurePosixPath(typed.replace("\\", "/"))
        parts = tuple(part.strip() for part in path.parts)
        if not (path.is_absolute() or PureWindowsPath(typed).drive):
            return self._follow(base, parts)
        if place := self._follow(Place(Path(parts[0])), parts[1:]):
            return place
        for start in range(1, len(parts)) if by_end else ():
            if (place := self._follow(base, parts[start:])) and (not place.within or self.files(place)):
                self.dropped_starts.add(str(PurePosixPath(*parts[:start])))
                return place
        return None

    def _follow(self, base: Place, parts: tuple[str, ...]) -> Place | None:
        path = base.on_disk
        try:
            for position, part in enumerate(parts):
                if path.suffix.lower() == ".zip" and path.is_file():
                    return Place(path, (*base.within, *parts[position:]))
                if (path / part).exists():
                    path /= part
                    continue
                matches = self._listing(path).get(fold(part), [])
                if len(matches) != 1:
                    return None
                path = matches[0]
        except OSError:  # not a folder, not ours to read, or a name too long
            return None
        return Place(path)

    def _listing(self, folder: Path) -> dict[str, list[Path]]:
        if folder not in self._folders:
            entries = defaultdict(list)
            for entry in folder.iterdir():
                entries[fold(entry.name)].append(entry)
            self._folders[folder] = entries
        return self._folders[folder]

    def files(self, place: Place) -> list[File]:
        """The file at a place, or all files under it."""
        if place.on_disk.suffix.lower() != ".zip" or place.on_disk.is_dir():
            return list(self._open.enter_context(FileTree(place.on_disk)).files(enter=lambda path: False))
        if place.on_disk not in self._zips:
            index = defaultdict(list)
            for file in self._open.enter_context(FileTree(place.on_disk)).files():
                for path in _with_parents(file.path.removeprefix(place.on_disk.as_posix())):
                    index[path].append(file)
            self._zips[place.on_disk] = index
        return self._zips[place.on_disk].get(fold("/".join(place.within)), [])


def _with_parents(path: str) -> Iterator[str]:
    parts = PurePosixPath(fold(path).lstrip("/")).parts
    return ("/".join(parts[:length]) for length in range(len(parts) + 1))
