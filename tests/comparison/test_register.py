import json

from tests.runs.quick import QUICK_FLAGS


def test_a_key_that_an_earlier_release_lacked_counts_as_its_default(cli, tmp_path):
    compare = ("compare", "--methods", "fedavg", "--seeds", 1, "--dataset", "demo", "--rounds", 1)
    compare += ("--out", tmp_path, *QUICK_FLAGS)
    assert cli(*compare).returncode == 0
    register = json.loads((tmp_path / "runs.json").read_text())
    for options in register["runs"].values():
        del options["train.nesterov"]
    (tmp_path / "runs.json").write_text(json.dumps(register))
    refused = cli(*compare, "--set", "train.nesterov=false")
    assert "other options:\n  train.nesterov: was True, is now False" in refused.stderr
    assert cli(*compare).returncode == 0
