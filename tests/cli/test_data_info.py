import json
import subprocess
import sys

from tests.data.datasets.mmasd.trees import original
from tests.data.stores import write_files


def test_json_follows_the_options_of_a_run(cli):
    result = cli("data", "info", "--json", "--clients-by", "iid", "--clients", 4, "--set", "data.folds=5")
    info = json.loads(result.stdout)
    assert (info["clips"], len(info["classes"]), len(info["subjects"]), info["joints"]) == (440, 11, 25, 25)
    assert (info["synthetic"], info["skipped"], len(info["clients"])) == (True, [], 4)
    assert sum(client["train_clips"] + client["test_clips"] for client in info["clients"]) == 440
    assert not set(info["clients"][0]["train_subjects"]) & set(info["clients"][0]["test_subjects"])


def test_skipped_clips_are_listed_as_plain_text(cli, tmp_path):
    write_files(tmp_path, original() | {"[red]/as_20585_D1_000_y/00000000.npz": b""})
    result = cli("data", "info", "--dataset", "mmasd", "--data", tmp_path)
    assert "mmasd: 22 clips, 11 classes, 2 subjects" in result.stdout
    assert "[red]/as_20585_D1_000_y: none of its frames" in result.stdout
    assert "Skipped 1 of 23 clips" in result.stderr


def test_mmasd_without_data_says_where_to_get_it(cli):
    result = cli("data", "info", "--dataset", "mmasd")
    assert result.returncode == 2
    assert all(words in result.stderr for words in ("github.com/Li-Jicheng", "--data PATH", "--dataset demo"))


def test_it_does_not_wait_for_torch():
    command = [sys.executable, "-X", "importtime", "-m", "fedgraph", "data", "info"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "demo (synthetic)" in result.stdout
    assert "torch" not in {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
