import subprocess
import sys

import pytest

from tests.runs.quick import QUICK_FLAGS

DEMO = ["run", "--dataset", "demo", "--rounds", "1", *QUICK_FLAGS]


def test_progress_goes_to_stderr_and_the_table_to_stdout(cli, tmp_path):
    done = cli(*DEMO, "--method", "apfl", "--out", tmp_path)
    assert done.returncode == 0
    assert "Round 1/1" in done.stderr
    assert "Round 1/1" not in done.stdout
    for text in ("yoga", "Worst client", "synthetic", "backend: fused-cpu"):
        assert text in done.stdout


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--method", "apfll"], "Did you mean 'apfl'?"),
        (["--method", "apfl", "--set", "method.alhpa=1"], "Did you mean 'method.alpha'?"),
        (["--method", "apfl", "--set", "method.alpha=2"], "between 0 and 1"),
        (["--method", "apfl", "--model", "stgatt"], "Did you mean 'stgat'?"),
        (["--method", "apfl", "--device", "gpu"], "Choose auto, cpu"),
        (["--method", "apfl", "--config", "missing.yaml"], "no config file missing.yaml"),
        (["--method", "no_such_package:Method"], "Cannot import"),
        (["--method", "apfl", "--dataset", "mmasd"], "--dataset demo"),
        ([], "No method was chosen"),
    ],
)
def test_wrong_input_exits_with_2_and_leaves_no_folder(cli, tmp_path, arguments, message):
    done = cli(*DEMO, *arguments, "--out", tmp_path / "run")
    assert done.returncode == 2
    assert message in done.stderr
    assert not (tmp_path / "run").exists()


def test_a_diverging_run_exits_with_1_and_names_client_and_round(cli, tmp_path):
    done = cli(*DEMO, "--method", "fedavg", "--set", "train.lr=1e38", "--out", tmp_path)
    assert done.returncode == 1
    assert "client 'rhythm' became nan in round 1" in done.stderr


def test_help_imports_nothing_heavy():
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "fedgraph", "--help"],
        capture_output=True,
        text=True,
        check=True,
    )
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "numpy", "omegaconf", "matplotlib"}
