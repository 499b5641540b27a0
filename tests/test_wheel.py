"""The wheel, installed in an environment that is never activated and used from another folder."""

import json
import os
import shutil
import subprocess
import sys
import sysconfig
import zipfile

import pytest

from fedgraph.ops.build.toolchain import architecture_instruction_sets, find_ninja
from tests.conftest import ROOT
from tests.ops.build.test_loader import STAND_IN

pytestmark = pytest.mark.slow


def run(*command, cwd, **environment):
    inherited = {
        name: value for name, value in os.environ.items() if name not in ("VIRTUAL_ENV", "PYTHONPATH")
    }
    environment = inherited | {"PATH": os.defpath, "PIP_DISABLE_PIP_VERSION_CHECK": "1"} | environment
    result = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert result.returncode == 0, result.stdout + result.stderr
    return result


@pytest.fixture
def checkout(tmp_path):
    folder = tmp_path / "checkout"
    for name in ("fedgraph", "csrc", "configs"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("setup.py", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    return folder


def install(checkout, **environment):
    """The wheel, and the `bin` folder of a new environment that has it and borrows our dependencies."""
    parent, venv = checkout.parent, checkout.parent / "my env"
    run(sys.executable, "-m", "build", "-wn", "--outdir", parent, cwd=checkout, **environment)
    shutil.rmtree(checkout)
    (wheel,) = parent.glob("*.whl")
    run(sys.executable, "-m", "venv", "--without-pip", venv, cwd=parent)
    pip = sys.executable, "-m", "pip", "--python", venv / "bin" / "python"
    run(*pip, "install", "--no-deps", "--no-index", "--no-compile", wheel, cwd=parent)
    (packages,) = venv.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    (venv / "bin" / "ninja").symlink_to(find_ninja().path)
    return wheel, venv / "bin"


def test_the_main_job_runs_on_the_fused_kernel(checkout, tmp_path):
    wheel, programs = install(checkout)
    assert wheel.name.endswith("py3-none-any.whl")
    (package,) = programs.parent.glob("lib/*/site-packages/fedgraph")
    installed = set(package.rglob("*"))
    job = "run --method apfl --dataset demo --rounds 1 --device cpu --out result"
    cache = {"FEDGRAPH_CACHE": str(tmp_path / "my cache"), "PYTHONDONTWRITEBYTECODE": "1"}
    result = run(programs / "fedgraph", *job.split(), cwd=tmp_path, **cache)
    assert "Building the cpu kernel" in result.stderr
    assert json.loads((tmp_path / "result" / "summary.json").read_text())["backend"] == "fused-cpu"
    assert set(package.rglob("*")) == installed, "the package's folder may be read-only"


def test_a_wheel_built_ahead_of_time_needs_no_compiler(checkout, tmp_path):
    shutil.rmtree(checkout / "csrc" / "cpu")
    (checkout / "csrc" / "cpu").mkdir()
    (checkout / "csrc" / "cpu" / "module.cpp").write_text(STAND_IN)
    (checkout / "csrc" / "cpu" / "answer.h").write_text("#define ANSWER 42\n")
    wheel, programs = install(checkout, FEDGRAPH_AOT="cpu")
    assert "none-any" not in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert sum(name.endswith(".so") for name in archive.namelist()) == len(
            architecture_instruction_sets()
        )
    script = "from fedgraph.ops.build.loader import load_extension; print(load_extension('cpu').answer)"
    assert run(programs / "python", "-c", script, cwd=tmp_path, PATH="", CXX="").stdout == "42\n"


def test_an_ordinary_build_does_not_import_torch(checkout):
    script = "import runpy, sys; sys.modules['torch'] = None; runpy.run_path('setup.py')"
    run(sys.executable, "-c", script, "build_py", cwd=checkout)
    assert (checkout / "build" / "lib" / "fedgraph" / "csrc" / "cuda" / "aggregate.cu").exists()
