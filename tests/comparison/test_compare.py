import csv
import json

import pytest

from fedgraph.comparison.plan import plan_runs
from fedgraph.comparison.trials import Trial
from fedgraph.config.data import DataConfig
from fedgraph.data.federated import load_federated_data
from fedgraph.runs.saved_run import SavedRun
from tests.runs.quick import QUICK_FLAGS

COMPARE = ["compare", "--dataset", "demo", "--rounds", "1", *QUICK_FLAGS]
IDLE = ["--set", "federation.dropout=1"]


def csv_rows(folder):
    with (folder / "comparison.csv").open() as file:
        return {row["method"]: row for row in csv.DictReader(file)}


def scored(path):
    return [each["predictions"] for each in SavedRun(path).checkpoint.scores().values()]


def scored_clips(path):
    return [clip for each in scored(path) for clip in each["clips"].tolist()]


def test_runs_share_a_split_are_not_repeated_and_give_every_format(cli, tmp_path):
    command = [
        *COMPARE,
        "--methods",
        "local,fedavg",
        "--seeds",
        "0,1",
        "--split",
        "random",
        "--out",
        tmp_path,
    ]
    first = cli(*command)
    assert first.returncode == 0
    assert "synthetic" in first.stdout
    folders = sorted(tmp_path.glob("*/seed-*"))
    assert len(folders) == 4
    assert len({tuple(scored_clips(folder)) for folder in folders}) == 1
    means = [SavedRun(folder).summary["accuracy"]["mean"] for folder in folders[:2]]
    assert float(csv_rows(tmp_path)["fedavg"]["mean"]) == pytest.approx(sum(means) / 2)
    for figure in ("comparison", "comparison-rounds"):
        assert (tmp_path / f"{figure}.pdf").read_bytes().startswith(b"%PDF")
    for extension in ("md", "tex", "html", "svg"):
        assert "fedavg" in (tmp_path / f"comparison.{extension}").read_text()

    again = cli(*command)
    assert "Round 1/1" not in again.stderr
    assert again.stdout == first.stdout

    renamed = cli(*command, "--name", "local=Alone", "--baseline", "Alone", "--target-accuracy", 0.01)
    assert "Round 1/1" not in renamed.stderr
    assert all(text in renamed.stdout for text in ("called Alone was run as local.", "Rounds to 1%"))
    assert ">Alone<" in (tmp_path / "comparison-rounds.svg").read_text()
    rows = csv_rows(tmp_path)
    assert (rows["local"]["name"], rows["local"]["vs_fedavg"]) == ("Alone", "")
    assert rows["fedavg"]["vs_local_verdict"]

    without_split = cli(*[part for part in command if part not in ("--split", "random")])
    assert without_split.returncode == 2
    assert "data.split: was random" in without_split.stderr


def test_a_key_that_an_earlier_release_lacked_counts_as_its_default(cli, tmp_path):
    compare = [*COMPARE, "--methods", "fedavg", "--seeds", 1, "--out", tmp_path]
    assert cli(*compare).returncode == 0
    stored = json.loads((tmp_path / "runs.json").read_text())
    for options in stored["runs"].values():
        del options["train.nesterov"]
    (tmp_path / "runs.json").write_text(json.dumps(stored))
    refused = cli(*compare, "--set", "train.nesterov=false")
    assert "other options:\n  train.nesterov: was True, is now False" in refused.stderr
    assert cli(*compare).returncode == 0


def test_validation_folds_score_each_training_clip_once_and_no_test_clip(cli, tmp_path):
    done = cli(
        *COMPARE,
        *IDLE,
        "--methods",
        "fedavg",
        "--seeds",
        "0",
        "--folds",
        2,
        "--validation",
        "--out",
        tmp_path,
    )
    assert "validation clips" in done.stdout
    training = [int(clip) for client in load_federated_data(DataConfig(), 0).clients for clip in client.train]
    assert sorted(clip for run in tmp_path.glob("fedavg/*") for clip in scored_clips(run)) == sorted(training)
    trial = Trial.of([[SavedRun(run)] for run in tmp_path.glob("fedavg/*")])
    assert trial.by_round == {1: pytest.approx(trial.correct.mean())}


def test_an_ensemble_adds_the_streams_logits(cli, tmp_path):
    cli(*COMPARE, "--methods", "local", "--seeds", "0", "--streams", "joint,bone", "--out", tmp_path)
    joint, bone = (scored(tmp_path / "local" / f"seed-0-{stream}") for stream in ("joint", "bone"))
    hits = [
        (j["logits"] + b["logits"]).argmax(dim=1) == j["labels"] for j, b in zip(joint, bone, strict=True)
    ]
    expected = sum(int(each.sum()) for each in hits) / sum(map(len, hits))
    assert not joint[0]["logits"].equal(bone[0]["logits"])
    assert float(csv_rows(tmp_path)["local"]["weighted"]) == pytest.approx(expected)


def test_a_variant_carries_its_own_settings():
    _, variant = plan_runs("fedavg, apfl+train.lr=1e+0+train.milestones=[1,2]", "3", None, None)
    settings = ["seed=1", "train.lr=1e+0", "train.milestones=[1,2]"]
    assert variant.options(["seed=1"], None) == {"method": "apfl", "seed": 3, "settings": settings}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--methods", "fedavg,apfll"], "Did you mean 'apfl'?"),
        (["--methods", "fedavg,fedavg"], "repeated"),
        (["--methods", "fedavg", "--seeds", "0-2"], "whole numbers"),
        (["--methods", "fedavg", "--set", "seed=3"], "with --seeds"),
        (["--methods", "fedavg+method.name=apfl"], "and --methods"),
        (["--methods", "fedavg", "--streams", "joint,bones"], "Did you mean 'bone'?"),
        (["--methods", "apfl,fedavg", "--set", "method.alpha=0.5"], "methods.NAME.KEY"),
        (["--methods", "apfl,fedavg", "--baseline", "local"], "Choose from: apfl, fedavg"),
        (["--methods", "fedavg", "--target-accuracy", "60"], "0.6 for 60%"),
    ],
)
def test_a_mistake_is_refused_before_anything_trains(cli, tmp_path, arguments, message):
    done = cli(*COMPARE, *arguments, "--out", tmp_path)
    assert (done.returncode, list(tmp_path.iterdir())) == (2, [])
    assert message in done.stderr


def test_variants_too_long_for_a_file_name_get_folders_of_their_own():
    long = "fedavg" + "+train.lr=0.1" * 30
    names = {planned.folder.parts[0] for planned in plan_runs(f"{long}1,{long}2", "0", None, None)}
    assert [len(name) for name in names] == [200, 200]
