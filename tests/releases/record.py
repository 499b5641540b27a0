"""`python -m tests.releases.record` keeps what this version stores and offers, for later ones to open."""

import json
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import fedgraph
from tests.releases.stored import PROBE, probabilities, write_everything
from tests.releases.surface import surface


def record(release, scratch):
    folder = scratch / "stored"
    write_everything(folder)
    expected = {run.name: probabilities(run, folder / PROBE) for run in (folder / "runs").iterdir()}
    (folder / "probabilities.json").write_text(json.dumps(expected))
    lines = sorted(surface(folder))
    release.mkdir()
    (release / "surface.txt").write_text("\n".join(lines) + "\n")
    with tarfile.open(release / "stored.tar.xz", "w:xz") as archive:
        archive.add(folder, ".", filter=_without_owner)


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
