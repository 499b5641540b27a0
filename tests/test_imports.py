"""The direction of imports is checked by import-linter, in `make lint`."""

import subprocess
import sys

import pytest


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("fedgraph.nn", {"typer", "matplotlib", "sklearn"}),
        ("fedgraph.cli.app", {"torch", "numpy", "matplotlib"}),
        ("fedgraph.prediction.onnx_predictor", {"torch", "scipy", "matplotlib"}),
    ],
)
def test_light_imports_stay_light(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.split())
