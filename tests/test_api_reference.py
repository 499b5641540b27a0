"""The checks of `make docs`, on a small package. CI runs it on fedgraph itself."""

import os
import subprocess
import sys

import pytest

from tests.conftest import ROOT

pytestmark = pytest.mark.slow

LAZY = '''"""A package."""
import collections
from sample.inner import Base
__all__ = ["Tally", "wave"]
class Tally(Base, collections.Counter):
    """Its `most_common` is another library's, and must not become a dead link."""
def __getattr__(name):
    if name != "wave":
        raise AttributeError(name)
    from sample.inner import wave
    return wave
'''
INNER = '''
class Base:
    def clap(self, times):
        """Claps its hands."""
def wave(hand):
    """Waves a hand."""
def unlisted():
    pass
'''
FAULTY = '''"""See [this](absent.html) and ![that](http://127.0.0.1:1/picture.png)."""
from dataclasses import dataclass
__all__ = ["Bare", "renamed"]
@dataclass
class Bare:
    size: int
def renamed(new, unknown: "Undefined"):
    """Does something.

    Args:
        old: What it was called.
    """
'''


def build(folder, files):
    for name, text in files.items():
        (folder / "sample" / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / "sample" / name).write_text(text)
    command = [sys.executable, ROOT / "make" / "api_reference.py", "sample", folder / "site"]
    environment = os.environ | {"PYTHONPATH": str(folder)}
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=120)


def test_only_the_listed_names_appear_even_if_they_are_imported_on_first_use(tmp_path):
    done = build(tmp_path, {"__init__.py": LAZY, "inner.py": INNER})
    assert done.returncode == 0, done.stderr
    assert {path.name for path in (tmp_path / "site").rglob("*.html")} == {"index.html", "sample.html"}
    page = (tmp_path / "site" / "sample.html").read_text(encoding="utf-8")
    assert "Waves a hand." in page
    assert "Claps its hands." in page
    assert "unlisted" not in page


def test_every_kind_of_fault_fails_the_build(tmp_path):
    done = build(tmp_path, {"__init__.py": LAZY, "inner.py": INNER, "more/__init__.py": FAULTY})
    assert done.returncode == 1
    for fault in (
        "Bare has no docstring",
        "'old'",
        "Undefined",
        "absent.html",
        "picture.png from the network",
    ):
        assert fault in done.stderr
