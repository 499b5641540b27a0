"""`make gpu-check` must work where only torch, PyG, pybind11, ninja and pytest are installed."""

import os
import subprocess
import sys

import pytest
import torch

from tests.conftest import ROOT

ABSENT = "hypothesis matplotlib omegaconf platformdirs pooch rich safetensors scipy sklearn typer yaml"


def bare_python(module, *arguments):
    script = (
        f"import runpy, sys; sys.modules.update(dict.fromkeys({ABSENT.split()}));"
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
        "pytest", "-q", "tests/ops/attention/test_cuda.py", "-k", "shim and one-frame"
    )


@pytest.mark.slow
def test_the_benchmarks_need_nothing_else():
    cases = "growth/*/base", "rank-one/n71-c80"
    assert "growth/stgat/base" in bare_python("fedgraph.bench", *cases, "--clips", "1", "--backend", "fused")


@pytest.mark.slow
@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_no_gpu_is_a_failure():
    command = ["make", "gpu-check", f"PYTHON={sys.executable}"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert result.returncode != 0
    assert "torch sees no GPU" in result.stderr
