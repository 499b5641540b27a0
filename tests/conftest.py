import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[1]

try:
    from hypothesis import settings
except ImportError:  # `make gpu-check` runs without it
    pass
else:
    settings.register_profile("seeded", derandomize=True, max_examples=40, deadline=None, database=None)
    settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    """Keep tests out of the user's cache. Built kernels alone are kept between test runs."""
    cache = tmp_path_factory.mktemp("cache")
    kernels = ROOT / "build" / "test-kernels"
    kernels.mkdir(parents=True, exist_ok=True)
    (cache / "kernels").symlink_to(kernels)
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FEDGRAPH_CACHE", str(cache))
        yield cache


@pytest.fixture(scope="session")
def real_data():
    """The folder of real recordings, which may not be redistributed. CI must have it."""
    folder = Path(os.environ.get("FEDGRAPH_TEST_DATA", ROOT.parent / "shared" / "data"))
    if not folder.is_dir():
        stop = pytest.fail if os.environ.get("CI") else pytest.skip
        stop(f"No real recordings in {folder}; set FEDGRAPH_TEST_DATA")
    return folder


@pytest.fixture
def chromium(tmp_path):
    program = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    if program is None:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("Chromium is not on PATH")
    offline = ["background-networking", "component-update", "sync", "quic", "gpu"]
    return [
        program,
        "--headless",
        "--no-first-run",
        "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
        "--allow-file-access-from-files",
        f"--user-data-dir={tmp_path / 'profile'}",
        *(f"--disable-{feature}" for feature in offline),
        *(["--no-sandbox"] if hasattr(os, "geteuid") and os.geteuid() == 0 else []),
    ]


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run the command line in this process, which saves importing torch again."""
    from fedgraph.cli.app import main

    def call(*arguments):
        command = ["fedgraph", *map(str, arguments)]
        monkeypatch.setattr(sys, "argv", command)
        capsys.readouterr()
        with pytest.raises(SystemExit) as stopped:
            main()
        return subprocess.CompletedProcess(command, stopped.value.code or 0, *capsys.readouterr())

    return call
