"""The files under a path, whether they lie in folders, in zips, or in zips inside zips."""

import lzma
import os
import re
import shutil
import tempfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Self
from zipfile import BadZipFile, ZipFile, ZipInfo

from fedgraph.console import progress_bar
from fedgraph.data.files.folders import MAX_FILES, is_hidden, list_folders, signature
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir

MAX_NESTING = 4
MAX_FILE_BYTES = 2**30
MAX_NESTED_ZIP_BYTES = 64 * 2**30

# An encrypted member raises RuntimeError, and an unknown compression its subclass.
ZIP_ERRORS = (BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, RuntimeError, ValueError)

# wget saves `name.zip?download=1`, and a second copy as `name.zip.1`.
_ZIP_NAME = re.compile(r"\.zip([?@].*|\.\d+)?$", re.IGNORECASE)

PathFilter = Callable[[str], bool]


@dataclass(frozen=True, slots=True)
class File:
    """A file on disk or in a zip. Its path runs through zips as through folders, with forward slashes.

    It does not use `pathlib`, which takes longer to parse a path than a frame's file takes to read.
    """

    path: str
    archive: ZipFile | None = None
    member: ZipInfo | None = None

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def folder(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def size(self) -> int:
        return os.path.getsize(self.path) if self.member is None else self.member.file_size  # noqa: PTH202

    def open(self) -> IO[bytes]:
        if self.archive is None or self.member is None:
            return open(self.path, "rb")  # noqa: PTH123
        return self.archive.open(self.member)

    def read(self, max_bytes: int = MAX_FILE_BYTES) -> bytes:
        """The content. The `InputError` of an unreadable file gives the reason, but not the path."""
        try:
            if (size := self.size) <= max_bytes:
                with self.open() as stream:
                    return stream.read(size)
        except ZIP_ERRORS as error:
            raise InputError(f"it cannot be read ({getattr(error, 'strerror', None) or error})") from None
        raise InputError(f"it has {size:,} bytes, over the limit of {max_bytes:,}")


class FileTree:
    """A folder, a zip or a single file. Its `File`s can be read until the `with` block ends.

    Attributes:
        folders: The folders that `files` has passed through so far, the empty ones included.
    """

    def __init__(self, root: Path) -> None:
        if not root.exists():
            raise InputError(f"{root} does not exist. Check the path.")
        self.root = root
        self.folders: set[str] = set()
        self._open = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.close()

    def files(self, enter: PathFilter = lambda path: True) -> Iterator[File]:
        """Every file, in a fixed order. A zip below the root is opened only if `enter(its path)`."""
        root = File(self.root.as_posix())
        if self.root.is_dir():
            for folder, _, entries in list_folders(self.root):
                self.folders.add(folder.replace(os.sep, "/"))
                for entry in entries:
                    yield from self._expand(File(entry.path.replace(os.sep, "/")), enter, depth=0)
        elif _ZIP_NAME.search(root.name):
            yield from self._members(root, enter, depth=1)
        else:
            yield root

    def _expand(self, file: File, enter: PathFilter, depth: int) -> Iterator[File]:
        if file.path[-4:].lower() != ".zip":
            yield file
        elif enter(file.path):
            yield from self._members(file, enter, depth + 1)

    def _members(self, file: File, enter: PathFilter, depth: int) -> Iterator[File]:
        if depth > MAX_NESTING:
            raise InputError(f"{file.path} is nested more than {MAX_NESTING} zips deep. Unzip it first.")
        stream = self._unpack(file) if file.member else None
        try:
            archive = self._open.enter_context(ZipFile(stream or file.path))
        except ZIP_ERRORS as error:
            raise _damaged(file, error) from None
        if len(archive.infolist()) > MAX_FILES:
            raise InputError(f"{file.path} holds over {MAX_FILES:,} files. Check that it is the right zip.")
        for member in sorted(archive.infolist(), key=lambda member: member.filename):
            name = member.filename.replace("\\", "/")
            if member.flag_bits & 1:
                raise InputError(f"{file.path} is protected by a password. Unzip it first.")
            if "__MACOSX/" in name or is_hidden(name.rpartition("/")[2]):
                continue
            if name.endswith("/"):
                self.folders.add(f"{file.path}/{name[:-1]}")
            else:
                yield from self._expand(File(f"{file.path}/{name}", archive, member), enter, depth)

    def _unpack(self, file: File) -> IO[bytes]:
        """Copy an inner zip to disk, since every seek in a compressed stream starts from its beginning."""
        size = file.member.file_size if file.member else 0
        folder = cache_dir("stores")
        folder.mkdir(parents=True, exist_ok=True)
        if size > MAX_NESTED_ZIP_BYTES:
            raise InputError(f"{file.path} is over {MAX_NESTED_ZIP_BYTES >> 30} GiB. Unzip it first.")
        if size > shutil.disk_usage(folder).free:
            raise InputError(
                f"Reading {file.path} needs {size / 1e6:,.0f} MB free in {folder}. "
                "Make room, or set FEDGRAPH_CACHE to another folder."
            )
        copy = self._open.enter_context(tempfile.TemporaryFile(dir=folder))  # noqa: SIM115
        try:
            with file.open() as stream, progress_bar(disable=size < 50e6) as progress:
                task = progress.add_task(f"Unpacking {file.name} (MB)", total=-(-size // 10**6))
                while chunk := stream.read(10**6):
                    copy.write(chunk)
                    progress.advance(task)
        except ZIP_ERRORS as error:
            raise _damaged(file, error) from None
        return copy

    def signature(self, *suffixes: str) -> str:
        """A digest that changes with the files. Given lower-case suffixes, only those and zips count."""
        return signature(self.root, (*suffixes, ".zip") if suffixes else ("",))


def _damaged(file: File, error: Exception) -> InputError:
    if isinstance(error, OSError) and error.strerror:
        return InputError(f"Cannot read {file.path}: {error.strerror}. Check the file and its permissions.")
    return InputError(f"{file.path} is cut off or damaged ({error}). Download or copy it again.")
