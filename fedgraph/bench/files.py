"""Writes a report's JSON and plot."""

import json
import tempfile
from datetime import datetime
from pathlib import Path

from fedgraph.bench.plot import plot
from fedgraph.bench.suite import Report
from fedgraph.errors import InputError
from fedgraph.files import replacing, write_text


def prepare_folder(folder: Path | None) -> Path:
    """A writable folder without an earlier report. Call it first, so that a bad folder wastes no timing."""
    folder = folder or Path("runs") / f"bench-{datetime.now():%Y%m%d-%H%M%S}"
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError as error:
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Pass another --out.") from error
    if any(folder.glob("bench.*")):
        raise InputError(f"{folder} holds an earlier benchmark. Pass another --out.")
    return folder


def save(report: Report, folder: Path) -> None:
    """Write `bench.json` and `bench.png`."""
    write_text(folder / "bench.json", json.dumps(report.to_dict(), indent=2) + "\n")
    with replacing(folder / "bench.png") as partial:
        plot(report, partial)
