"""Keeps a data set's clip store in the cache until its source changes."""

import hashlib
import shutil
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock, Timeout

from fedgraph import __version__
from fedgraph.console import log
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import Contents
from fedgraph.data.store.writer import write_store
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir

_SKIPPED_SHOWN = 5


def cached_store(name: str, key: str, signature: str, read: Callable[[], Contents]) -> ClipStore:
    """Open a store, building it first if need be, and warn of what is wrong with its data.

    Args:
        name: The data set's name.
        key: What tells this store from others of that name: the source's path, and the reader's options.
        signature: The state of the source. A store with another signature is replaced.
        read: Reads the source. It is called only if the store must be built.
    """
    digest = hashlib.sha256(key.encode(errors="backslashreplace")).hexdigest()
    folder = cache_dir("stores") / f"{name}-{digest[:16]}"
    # Another release may read the same files differently.
    signature = f"{__version__} {signature}"
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(f"{folder}.lock")
        try:
            lock.acquire(timeout=2)
        except Timeout:
            log.info("Waiting for another process, which is reading %s.", name)
            lock.acquire()
        try:
            store = _open_if_current(folder, signature) or _build(folder, signature, read)
        finally:
            lock.release()
    except OSError as error:
        raise InputError(
            f"Cannot build the clip store in {folder.parent}: {error}. "
            "If that folder is full or read-only, set FEDGRAPH_CACHE to another."
        ) from error
    _warn(store)
    return store


def _open_if_current(folder: Path, signature: str) -> ClipStore | None:
    if not folder.exists():
        return None
    try:
        store = ClipStore(folder)
    except (OSError, ValueError, KeyError, TypeError):
        log.warning("The clip store in %s is damaged or out of date. Reading the data again.", folder)
        return None
    if store.signature != signature:
        log.info("The data has changed since it was last read. Reading it again.")
        return None
    return store


def _build(folder: Path, signature: str, read: Callable[[], Contents]) -> ClipStore:
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # what a killed build left
    # Only this user may read the recordings of patients.
    partial.mkdir(mode=0o700)
    try:
        write_store(partial, read(), signature)
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return ClipStore(folder)


def _warn(store: ClipStore) -> None:
    for notice in store.notices:
        log.warning("%s", notice)
    if store.skipped:
        lines = [f"  {clip.path}: {clip.reason}" for clip in store.skipped[:_SKIPPED_SHOWN]]
        if len(store.skipped) > _SKIPPED_SHOWN:
            lines.append("  ... `fedgraph data info` lists them all.")
        total = len(store) + len(store.skipped)
        log.warning("Skipped %d of %d clips:\n%s", len(store.skipped), total, "\n".join(lines))
