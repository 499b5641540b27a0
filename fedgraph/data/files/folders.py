"""Listing folders on disk, and noticing when what they hold has changed."""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.paths import cache_dir

MAX_FILES = 5_000_000
# Asking for the size and date of more files than this takes about a second.
MAX_FILES_DATED = 150_000


class Folder(NamedTuple):
    path: str
    stamp: str
    files: list[os.DirEntry[str]]


def is_hidden(name: str) -> bool:
    """Hidden files, and what macOS adds to a zip."""
    return name.startswith(".") or name == "__MACOSX"


def list_folders(root: Path) -> Iterator[Folder]:
    """`root` and every folder below it, in order. Links are followed, but no folder is visited twice."""
    pending, count = [str(root)], 0
    # The cache may lie inside the data's folder, and is no part of the data.
    seen = {os.path.realpath(cache_dir("stores"))}
    while pending:
        folder = pending.pop()
        if (real := os.path.realpath(folder)) in seen:
            continue
        seen.add(real)
        stamp = file_stamp(Path(folder))
        try:
            with os.scandir(folder) as listing:
                entries = sorted((e for e in listing if not is_hidden(e.name)), key=lambda e: e.name)
            folders = [entry for entry in reversed(entries) if entry.is_dir()]
        except OSError as error:
            raise InputError(f"Cannot list {folder}: {error.strerror}. Check its permissions.") from None
        count += len(entries)
        if count > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files. Give the data set's own folder.")
        pending += [entry.path for entry in folders]
        yield Folder(folder, stamp, [entry for entry in entries if not entry.is_dir()])


def signature(root: Path, suffixes: tuple[str, ...]) -> str:
    """A digest that changes when a file with one of `suffixes` is added, removed, renamed or rewritten.

    In a tree of over `MAX_FILES_DATED` files, only the folders and zips are dated, and the list of
    them is kept in the cache. There, a file that is rewritten in place goes unnoticed.
    """
    if not root.is_dir():
        return file_stamp(root)
    memo = cache_dir("stores") / f"tree-{_digest([str(root), *suffixes])[:16]}.json"
    with suppress(OSError, ValueError, KeyError, TypeError):
        known = json.loads(memo.read_bytes())
        if all(file_stamp(Path(path)) == stamp for path, stamp in known["watched"].items()):
            return str(known["signature"])

    watched: dict[str, str] = {}
    dated: list[os.DirEntry[str]] = []
    coarse: list[str] = []
    count = 0
    for folder in list_folders(root):
        files = [entry for entry in folder.files if entry.name.lower().endswith(suffixes)]
        zips = {entry.path: file_stamp(entry) for entry in files if entry.name[-4:].lower() == ".zip"}
        watched |= {folder.path: folder.stamp, **zips}
        if files:
            coarse += [folder.path, folder.stamp, *zips.values()]
        count += len(folder.files)
        if len(dated) <= MAX_FILES_DATED:
            dated += files
    if count <= MAX_FILES_DATED:
        return _digest([entry.path + file_stamp(entry) for entry in dated])
    with suppress(OSError):  # building the store will report a cache that cannot be written
        memo.parent.mkdir(parents=True, exist_ok=True)
        write_text(memo, json.dumps({"format_version": 1, "signature": _digest(coarse), "watched": watched}))
    return _digest(coarse)


def _digest(lines: list[str]) -> str:
    return hashlib.sha256("\0".join(lines).encode(errors="backslashreplace")).hexdigest()


def file_stamp(file: Path | os.DirEntry[str]) -> str:
    """A file's size and dates, which change when it is written to."""
    try:
        status = file.stat()
    except OSError:  # a broken link, which the reader reports
        return ""
    return f" {status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
