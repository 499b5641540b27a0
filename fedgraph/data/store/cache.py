"""Keeps a data set's clip store in the cache until its source changes."""

import hashlib
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from logging import INFO, WARNING
from pathlib import Path

from filelock import FileLock, Timeout

from fedgraph.console import log
from fedgraph.data.files.folders import file_stamp
from fedgraph.data.store.reader import COORDINATES_FILE, ClipStore, OtherFormatError
from fedgraph.data.store.records import Contents
from fedgraph.data.store.writer import write_store
from fedgraph.errors import InputError
from fedgraph.paths import cache_dir
from fedgraph.version import __version__

# Holds the size and dates that the coordinates had when all their checksums last matched.
_VERIFIED_FILE = "verified.txt"
# A store of up to this size takes a few tenths of a second to verify, so it is verified at every start.
_ALWAYS_VERIFIED_BYTES = 2**28
_DAMAGED = "The cached copy of the data is damaged."


def cached_store(name: str, key: str, signature: str, read: Callable[[], Contents]) -> ClipStore:
    """Open a store, building it first if it is absent, out of date or damaged.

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
    # A complete store is opened without a lock, so that the cache may be read-only.
    store, reason = _open(folder, signature)
    if store is not None:
        return store
    try:
        with _locked(folder, name):
            store, reason = _open(folder, signature)
            if store is not None:
                return store
            if reason:
                log.log(WARNING if reason == _DAMAGED else INFO, "%s Reading the data again.", reason)
            return _build(folder, signature, read)
    except OSError as error:
        raise InputError(
            f"{reason} Cannot build the clip store in {folder.parent}: {error}. "
            "If that folder is full or read-only, set FEDGRAPH_CACHE to another.".lstrip()
        ) from error


@contextmanager
def _locked(folder: Path, name: str) -> Iterator[None]:
    folder.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(f"{folder}.lock")
    try:
        lock.acquire(timeout=2)
    except Timeout:
        log.info("Waiting for another process, which is reading %s.", name)
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


def _open(folder: Path, signature: str) -> tuple[ClipStore | None, str]:
    """The store, or None and the reason why it cannot be used. An absent store needs no reason."""
    try:
        if not folder.exists():
            return None, ""
        store = ClipStore(folder)
        if store.signature != signature:
            return None, "The data has changed since it was last read."
        if _is_intact(store):
            return store, ""
    except OtherFormatError:
        return None, "The data was last read by another release."
    except (OSError, ValueError, KeyError, TypeError):
        pass
    return None, _DAMAGED


def _is_intact(store: ClipStore) -> bool:
    """Verify a small store, and a large one whose file has been written to or copied.

    Other damage is found when a clip is first read, by `ClipStore.clip`.
    """
    coordinates, record = store.folder / COORDINATES_FILE, store.folder / _VERIFIED_FILE
    if coordinates.stat().st_size <= _ALWAYS_VERIFIED_BYTES:
        return store.verify()
    stamp = file_stamp(coordinates)
    with suppress(OSError):
        if record.read_bytes() == stamp.encode():
            return True
    try:
        record.write_bytes(b"")
    except OSError:  # In a read-only cache the result cannot be kept, and every start would be slow.
        return True
    if is_intact := store.verify():
        record.write_bytes(stamp.encode())
    return is_intact


def _build(folder: Path, signature: str, read: Callable[[], Contents]) -> ClipStore:
    partial = folder.with_name(f"{folder.name}.partial")
    shutil.rmtree(partial, ignore_errors=True)  # what a killed build left
    # Only this user may read the recordings of patients.
    partial.mkdir(mode=0o700)
    try:
        write_store(partial, read(), signature)
        (partial / _VERIFIED_FILE).write_bytes(file_stamp(partial / COORDINATES_FILE).encode())
        shutil.rmtree(folder, ignore_errors=True)
        partial.rename(folder)
    finally:
        shutil.rmtree(partial, ignore_errors=True)
    return ClipStore(folder)
