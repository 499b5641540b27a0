"""Methods and models from outside the package, as docs/extending.md shows them."""

import json
import re
import shlex
import shutil
import subprocess
import sys

import numpy as np
import pytest

import fedgraph
from examples.plugins import ClippedFedAvg, FedAvgM, PoseGCN
from fedgraph.methods import FedAvg
from fedgraph.plugins import import_class
from tests.conftest import ROOT
from tests.federation.toy import assert_differ, assert_same, simulate
from tests.runs.quick import QUICK_FLAGS, quick_run

EXAMPLE = ROOT / "examples" / "plugins.py"
PAGE = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
FAULTY = """
from dataclasses import dataclass
from fedgraph.methods import FedAvg, Method
from fedgraph.models import SkeletonModel

class Unfinished(Method):
    pass

class Undecorated(FedAvg):
    class Settings(FedAvg.Settings):
        beta: float = 0.5

class NoDefault(FedAvg):
    @dataclass
    class Settings:
        beta: float

class Headless(SkeletonModel):
    pass
"""


def test_the_pages_classes_are_the_examples():
    blocks = re.findall(r"```python\n(class .*?)```", PAGE, re.DOTALL)
    assert len(blocks) == 3
    assert all(block in EXAMPLE.read_text(encoding="utf-8") for block in blocks)


def test_the_pages_command_learns_and_its_run_can_be_loaded(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(ROOT)
    (command,) = re.findall(r"^fedgraph (run .*)$", PAGE.replace("\\\n", ""), re.MULTILINE)
    result = cli(
        *shlex.split(command), "--rounds", 6, "--set", "preprocess.frames=4", "--out", tmp_path / "r"
    )
    assert result.returncode == 0, result.stderr
    summary = json.loads((tmp_path / "r" / "summary.json").read_text())
    assert summary["method"] == "examples.plugins:FedAvgM"
    assert summary["accuracy"]["mean"] > 3 / 11
    assert (tmp_path / "r" / "report.html").exists()
    predictor = fedgraph.load(tmp_path / "r")
    assert isinstance(predictor.model, PoseGCN)
    assert predictor(np.random.default_rng(0).normal(size=(9, 25, 3))).label in predictor.classes


@pytest.mark.parametrize(("method", "off"), [(FedAvgM, {"beta": 0}), (ClippedFedAvg, {"max_norm": 1e9})])
def test_each_example_is_fedavg_only_when_its_change_is_switched_off(method, off):
    fedavg = simulate(FedAvg).state["model"]
    assert_same(simulate(method, **off).state["model"], fedavg)
    assert_differ(simulate(method).state["model"], fedavg)


def test_python_takes_the_classes_themselves(tmp_path):
    result = quick_run(tmp_path / "run", ClippedFedAvg, model=PoseGCN)
    record = json.loads((result.path / "metrics.jsonl").read_text())
    assert all(entry["steps"] > 0 for entry in record["train"].values())


@pytest.mark.slow
def test_workers_find_a_file_in_the_current_folder(tmp_path):
    shutil.copy(EXAMPLE, tmp_path / "mine.py")
    # -P keeps the current folder off the path, as the `fedgraph` script does.
    command = [sys.executable, "-P", "-m", "fedgraph", "run", "--dataset", "demo", "--rounds", "2"]
    command += ["--method", "mine:FedAvgM", "--model", "mine:PoseGCN", "--threads", "1", *QUICK_FLAGS]
    digests = set()
    for workers in ("1", "2"):
        subprocess.run([*command, "--workers", workers, "--out", workers], cwd=tmp_path, check=True)
        digests.add(json.loads((tmp_path / workers / "summary.json").read_text())["model_digest"])
    assert len(digests) == 1


@pytest.mark.parametrize(
    ("option", "name", "message"),
    [
        ("--method", "faulty:Missing", "has no class 'Missing'"),
        ("--method", "faulty:Headless", "derives from"),
        ("--method", "./faulty.py:NoDefault", "package.module:Class"),
        ("--method", "faulty:Unfinished", "aggregate, general_model"),
        ("--method", "faulty:Undecorated", "@dataclass"),
        ("--method", "faulty:NoDefault", "'beta' of 'faulty:NoDefault' has no default"),
        ("--model", "faulty:Headless", "named `classifier`"),
    ],
)
def test_a_faulty_plug_in_is_refused_with_the_remedy(cli, tmp_path, monkeypatch, option, name, message):
    (tmp_path / "faulty.py").write_text(FAULTY)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    options = {"--method": "fedavg", "--dataset": "demo", option: name}
    result = cli("run", *(word for pair in options.items() for word in pair))
    assert result.returncode == 2
    assert message in " ".join(result.stderr.split())


@pytest.mark.parametrize("with_init", [False, True])
def test_the_current_folder_wins_over_an_installed_package_of_its_name(tmp_path, monkeypatch, with_init):
    name = f"shadowed_{with_init}"
    for place in ("installed", "here"):
        (tmp_path / place / name).mkdir(parents=True)
        if with_init or place == "installed":
            (tmp_path / place / name / "__init__.py").touch()
    (tmp_path / "here" / name / "mine.py").write_text("class Mine(dict): pass")
    monkeypatch.syspath_prepend(tmp_path / "installed")
    monkeypatch.chdir(tmp_path / "here")
    assert import_class(f"{name}.mine:Mine", dict).__name__ == "Mine"
