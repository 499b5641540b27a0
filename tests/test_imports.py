import ast
import subprocess
import sys
from pathlib import Path

import pytest

PACKAGE = Path(__file__).resolve().parents[1] / "fedgraph"
BASICS = {"console", "errors", "files", "paths", "plugins", "text", "yaml_text"}


def imported_by(part):
    nodes = [
        node for path in (PACKAGE / part).rglob("*.py") for node in ast.walk(ast.parse(path.read_bytes()))
    ]
    names = [alias.name for node in nodes if isinstance(node, ast.Import) for alias in node.names]
    names += [
        f"{node.module}.{alias.name}"
        for node in nodes
        if isinstance(node, ast.ImportFrom)
        for alias in node.names
    ]
    names = [name for name in names if name != "fedgraph.models.base.SkeletonModel"]  # what any model offers
    return {name.split(".")[1] for name in names if name.startswith("fedgraph.")} - BASICS - {part}


@pytest.mark.parametrize(
    ("part", "allowed"),
    [("skeleton", set()), ("ops", set()), ("nn", {"ops", "skeleton"}), ("methods", {"config", "federation"})],
)
def test_imports_point_one_way(part, allowed):
    assert imported_by(part) <= allowed


def test_the_round_loop_and_its_runners_know_no_method():
    assert "methods" not in imported_by("federation")


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [
        ("fedgraph.nn", {"typer", "matplotlib", "sklearn"}),
        ("fedgraph.cli.app", {"torch", "numpy", "matplotlib"}),
    ],
)
def test_light_imports_stay_light(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout
    assert not unwanted & set(loaded.split())
