"""`python -m tests.releases.record` keeps what this version stores and offers, for later ones to open."""

import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import fedgraph
from tests.releases.stored import PROBE, probabilities, write_everything
from tests.releases.stored_federation import write_federation
from tests.releases.surface import surface, tool_surface


def record(release, scratch):
    folder = scratch / "stored"
    write_everything(folder)
    expected = {run.name: probabilities(run, folder / PROBE) for run in (folder / "runs").iterdir()}
    (folder / "probabilities.json").write_text(json.dumps(expected))
    lists = {"surface.txt": surface(folder), "tools.txt": tool_surface(scratch / "bench")}
    write_federation(folder)
    federation = (folder / "federation").rename(scratch / "federation")
    release.mkdir()
    for name, lines in lists.items():
        (release / name).write_text("\n".join(sorted(lines)) + "\n")
    pack(folder, ".", release / "stored.tar.xz")
    pack(federation, "federation", release / "federation.tar.xz")


def pack(folder, name, archive_file):
    with tarfile.open(archive_file, "w:xz") as archive:
        archive.add(folder, name, filter=_without_owner)


def _without_owner(entry):
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = ""
    return entry


if __name__ == "__main__":
    release = Path(__file__).parent / fedgraph.__version__
    if release.exists():
        sys.exit(f"{release} exists, and a release's record never changes. Raise fedgraph.__version__.")
    with TemporaryDirectory() as scratch:
        record(release, Path(scratch))
