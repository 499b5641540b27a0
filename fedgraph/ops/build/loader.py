"""Loads a kernel extension that was built ahead of time or is in the cache, or else builds it."""

import hashlib
import importlib.util
import logging
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Literal

from filelock import FileLock, Timeout

from fedgraph.files import replacing
from fedgraph.ops.build.extension import Extension, build, digest, read_sources
from fedgraph.ops.build.toolchain import (
    BuildError,
    find_compiler,
    find_nvcc,
    usable_gpu_architectures,
    usable_instruction_sets,
)
from fedgraph.paths import bundled_dir, cache_dir

__all__ = ["BuildError", "load_extension"]

log = logging.getLogger("fedgraph")

PREBUILT = Path(__file__).resolve().parents[2] / "prebuilt"  # setup.py puts it at the top of the package
LOCK_TIMEOUT_SECONDS = 180.0
ABANDONED_AFTER_SECONDS = 3600.0


@cache
def load_extension(kind: Literal["cpu", "cuda"]) -> ModuleType:
    """The pybind11 module made of every source in `csrc/<kind>`.

    Raises:
        BuildError: With the cause and the remedy, when there is no build and none can be made.
    """
    targets = usable_instruction_sets() if kind == "cpu" else usable_gpu_architectures()
    sources = read_sources(bundled_dir("csrc") / kind)
    extensions = [Extension(kind, target, sources) for target in targets]
    for extension in extensions:
        if module := _import_from(PREBUILT / extension.name):
            return module
    if any(PREBUILT.glob(f"{kind}-*")):
        log.warning(f"The {kind} kernel in {PREBUILT} was built for another torch, Python or processor.")
    return _load_or_build(extensions[0])


def _import_from(folder: Path, *, verify: bool = False) -> ModuleType | None:
    for library in sorted(folder.glob("*.so")):
        try:
            # Importing a library that is cut off ends the process with a bus error, so check it first.
            if verify and library.name != _checksummed_name(library):
                raise ImportError(f"{library} is damaged.")
            return _import_library(library)
        except (ImportError, OSError) as error:
            log.warning(f"Ignoring a kernel that does not load: {error}")
    return None


def _module_name(library: Path) -> str:
    return library.name.partition(".")[0]


def _checksummed_name(library: Path) -> str:
    """A library's name in the cache. The checksum is part of it, so that one rename stores both."""
    return f"{_module_name(library)}.{hashlib.sha256(library.read_bytes()).hexdigest()[:16]}.so"


def _import_library(library: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(_module_name(library), library)
    assert spec is not None
    assert spec.loader is not None
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def _load_or_build(extension: Extension) -> ModuleType:
    compiler = find_compiler()
    versions = [compiler.version] + ([find_nvcc().version] if extension.kind == "cuda" else [])
    entry = cache_dir("kernels") / f"{extension.name}-{digest(versions)[:8]}"
    try:
        known = set(entry.glob("*.so"))
        if module := _import_from(entry, verify=True):
            return module
        entry.mkdir(parents=True, exist_ok=True)
        with _build_lock(entry):
            for damaged in known:
                damaged.unlink(missing_ok=True)
            if module := _import_from(entry, verify=True):  # built by the process that held the lock
                return module
            log.info(f"Building the {extension.kind} kernel for {extension.target}. This happens once.")
            _remove_abandoned_workspaces(entry.parent)
            with tempfile.TemporaryDirectory(prefix="building-", dir=entry.parent) as workspace:
                try:
                    built = build(extension, compiler, Path(workspace))
                except BuildError as error:
                    raise _with_saved_output(error, entry / "build.log") from error.__cause__
                library = entry / _checksummed_name(built)
                with replacing(library) as partial:
                    shutil.copy(built, partial)
        return _import_library(library)
    except OSError as error:
        raise BuildError(
            f"Cannot write the kernel cache in {entry.parent} ({error.strerror}). "
            "Set FEDGRAPH_CACHE to a writable folder."
        ) from error
    except ImportError as error:
        raise BuildError(f"The {extension.kind} kernel was built but does not load: {error}") from error


def _with_saved_output(error: BuildError, path: Path) -> BuildError:
    if error.__cause__ is None:
        return error
    path.write_text(str(error.__cause__), encoding="utf-8")
    return BuildError(f"{error} The compiler's output is in {path}. CXX chooses another compiler.")


@contextmanager
def _build_lock(entry: Path) -> Iterator[None]:
    """Wait for another process's build, but not for ever.

    The system releases the lock when its process ends. The lock only saves work: builds share no file,
    and each puts its library in place atomically.
    """
    lock = FileLock(entry / "build.lock")
    try:
        lock.acquire(timeout=LOCK_TIMEOUT_SECONDS)
    except Timeout:
        log.warning("Another process has stalled while building the kernel; building it here as well.")
    except NotImplementedError:
        log.info(f"{entry.parent} has no file locks, so each process that starts now builds the kernel.")
    try:
        yield
    finally:
        lock.release()


def _remove_abandoned_workspaces(folder: Path) -> None:
    for workspace in folder.glob("building-*"):
        with suppress(FileNotFoundError):  # its owner has just finished
            if time.time() - workspace.stat().st_mtime > ABANDONED_AFTER_SECONDS:
                shutil.rmtree(workspace, ignore_errors=True)
