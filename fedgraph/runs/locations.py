"""Remembers where this user's runs are, so that `fedgraph data forget` finds them from any folder."""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from fedgraph.paths import cache_dir


def remember_run(folder: Path) -> None:
    """One file for each run, so that runs which start together need no lock."""
    location, notes = os.fsencode(folder.resolve()), cache_dir("run-locations")
    with suppress(OSError):  # A cache may be read-only.
        notes.mkdir(mode=0o700, parents=True, exist_ok=True)
        (notes / hashlib.sha256(location).hexdigest()[:16]).write_bytes(location)


def remembered_runs() -> list[Path]:
    """Some may have been moved or deleted since."""
    return [Path(os.fsdecode(note.read_bytes())) for note in cache_dir("run-locations").glob("*")]
