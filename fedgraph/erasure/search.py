"""Finds the clip stores and the run folders on this machine."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from fedgraph.console import log
from fedgraph.data.files.folders import is_hidden
from fedgraph.data.store.removal import StoreIndex, is_store
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.locations import remembered_runs


@dataclass(frozen=True)
class Found:
    stores: list[StoreIndex]
    runs: list[Path]


def search(folders: Iterable[Path]) -> Found:
    """What is in the cache or known to it, and what lies under `folders`, such as a site's own cache."""
    roots = [folder.expanduser().resolve() for folder in folders]
    for root in roots:
        if not root.is_dir():
            raise InputError(f"{root} is not a folder. Name one that holds runs, or a site's folder.")
    cache = cache_dir("stores")
    stores = (
        {folder.resolve(): folder for folder in cache.iterdir() if is_store(folder)} if cache.exists() else {}
    )
    runs = {folder for folder in remembered_runs() if RunFolder(folder).started}
    for folder in _stores_and_runs(roots):
        if is_store(folder):
            stores.setdefault(folder.resolve(), folder)
        else:
            runs.add(folder.resolve())
    return Found([StoreIndex.read(folder) for folder in sorted(stores.values())], sorted(runs))


def _stores_and_runs(roots: list[Path]) -> Iterator[Path]:
    """Links are followed, since `runs` is often one. No folder is visited twice."""
    seen = set()
    for root in roots:
        for name, inner, files in os.walk(root, onerror=_warn, followlinks=True):
            folder, real = Path(name), os.path.realpath(name)
            is_new = real not in seen
            seen.add(real)
            is_wanted = is_store(folder) or ("setup.json" in files and RunFolder(folder).started)
            if is_new and is_wanted:
                yield folder
            # A site's account may have its home, and so its `.cache`, in the site's folder.
            inner[:] = [each for each in inner if each == ".cache" or not is_hidden(each)]
            if is_wanted or not is_new or "pyvenv.cfg" in files:
                inner.clear()


def _warn(error: OSError) -> None:
    log.warning(
        "%s was not searched: %s. If it may hold runs or a cache, repeat the command as its owner.",
        error.filename,
        error.strerror,
    )
