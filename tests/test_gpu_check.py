"""`make gpu-check`: its steps, run on the CPU, and the packages that they can do without."""

import os
import subprocess
import sys
import time
from types import SimpleNamespace

import pytest
import torch

from benchmarks import gpu_check, gpu_steps
from tests.conftest import ROOT

# `python -m fedgraph.bench` needs none of these. A run, and so the check, needs those of the second list.
NEVER_NEEDED = ["hypothesis", "matplotlib", "openpyxl", "pooch", "tabulate", "typer"]
NEEDED_BY_RUNS = ["omegaconf", "platformdirs", "rich", "safetensors", "scipy", "sklearn", "yaml"]


def bare_python(absent, module, *arguments):
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({absent}));"
        f"runpy.run_module({module!r}, run_name='__main__')"
    )
    environment = {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    result = subprocess.run(
        [sys.executable, "-c", script, *arguments],
        cwd=ROOT,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.slow
def test_the_tests_need_nothing_else():
    assert "3 passed" in bare_python(
        NEVER_NEEDED,
        "pytest",
        "-q",
        "tests/gpu/test_kernels.py",
        "tests/gpu/test_models.py",
        "-k",
        "shim and one-frame",
    )


@pytest.mark.slow
def test_the_benchmarks_need_nothing_else():
    cases = "growth/*/base", "rank-one/n71-c80"
    assert "growth/stgat/base" in bare_python(
        NEVER_NEEDED + NEEDED_BY_RUNS, "fedgraph.bench", *cases, "--clips", "1", "--backend", "fused"
    )


def test_it_goes_on_after_a_failure_and_stops_in_time():
    sleep = ["-c", "import time; time.sleep(60)"]
    steps = {"crash": ["-c", "raise SystemExit(3)"], "fine": ["-c", ""], "long": sleep, "late": ["-c", ""]}
    outcomes = gpu_check.run_steps(steps, deadline=time.time() + 4)
    assert list(outcomes.values()) == ["failed", "passed", "out of time", "not started"]


def test_two_different_digests_fail(monkeypatch):
    digests = iter("aaab")
    monkeypatch.setattr("fedgraph.run", lambda **_: SimpleNamespace(summary={"model_digest": next(digests)}))
    assert [gpu_steps.federation_repeats(torch.device("cpu"), "stgat") for _ in range(2)] == [True, False]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "expected"),
    [("build", "fused-cpu"), ("stgat federation", "stgat: "), ("freqmixformer in tf32", "tiny-tf32")],
)
def test_a_step_runs(name, expected):
    options = "--device", "cpu", "--size", "tiny", "--clips", "1", "--rounds", "1"
    steps = gpu_check.checks() | gpu_check.timings()
    assert expected in bare_python(NEVER_NEEDED, *steps[name][1:], *options)


@pytest.mark.slow
def test_a_compilation_that_takes_too_long_is_given_up():
    script = (
        "import time, types; from benchmarks.gpu_steps import compiles;"
        "slow = types.SimpleNamespace(forward=lambda: time.sleep(600));"
        "print(compiles(slow, until=time.time() + 0.1))"
    )
    result = subprocess.run(
        [sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=120
    )
    assert (result.stdout, "ran out of time" in result.stderr) == ("False\n", True)


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_no_gpu_is_a_failure():
    command = ["make", "gpu-check", f"PYTHON={sys.executable}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "torch sees no GPU" in result.stderr
