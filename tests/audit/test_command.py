import json
import shutil

import numpy as np
import pytest

from tests.runs.toy import JOINTS, toy_arguments


@pytest.fixture(scope="module")
def strangers(tmp_path_factory):
    """Forty people whose clips are noise, so that a model can only learn them by heart."""
    folder, rng = tmp_path_factory.mktemp("strangers"), np.random.default_rng(0)
    rows = ["path,label,subject,site,split"]
    for clip in range(80):
        np.save(folder / f"{clip}.npy", rng.normal(size=(8, JOINTS, 3)))
        subject = clip // 2
        rows.append(
            f"{clip}.npy,pose{clip % 3},p{subject},site{subject % 3},{'train' if subject < 24 else 'test'}"
        )
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder


@pytest.fixture
def trained(cli, strangers, tmp_path):
    def train(method, *flags, data=strangers):
        usual = ("--model=linear", "--set=federation.participation=1", "--set=preprocess.frames=8")
        done = cli(*toy_arguments(data, tmp_path / "run", method, *usual, *flags))
        assert done.returncode == 0, done.stderr
        return tmp_path / "run"

    return train


def test_a_model_that_learned_by_heart_is_found_out(cli, trained):
    run = trained("fedavg", "--rounds=8")
    result = json.loads(cli("audit", run, "--json").stdout)
    assert (result["model"], result["members"], result["non_members"]) == ("general", 24, 16)
    assert 0.7 < result["auc_interval"][0] < result["auc"]
    assert (result["privacy"], result["auc_limit"]) == (None, None)
    done = cli("audit", run)
    assert "does better than guessing" in done.stdout
    assert "too few subjects" in done.stderr


@pytest.mark.slow
def test_a_private_model_is_not(cli, trained):
    run = trained("apfl", "--set=privacy.epsilon=0.5")
    result = json.loads(cli("audit", run, "--json").stdout)
    assert result["auc"] < 0.9
    assert result["auc_limit"] == pytest.approx(0.54, abs=0.005)
    # The guarantee is not about a personal model.
    personal = json.loads(cli("audit", run, "--client=site0", "--json").stdout)
    assert (personal["members"], personal["non_members"], personal["auc_limit"]) == (8, 6, None)


@pytest.mark.slow
def test_the_guarantee_sets_no_limit_for_a_model_that_began_without_one(cli, trained, tmp_path):
    first = trained("fedavg").rename(tmp_path / "first")
    run = trained("fedavg", "--set=privacy.epsilon=0.5", f"--set=model.init_from={first}")
    result = json.loads(cli("audit", run, "--json").stdout)
    assert (result["model"], result["auc_limit"]) == ("general", None)


@pytest.mark.slow
def test_without_a_general_model_each_clients_own_is_audited_wherever_the_data_now_is(
    cli, trained, strangers, tmp_path
):
    run = trained("local", data=shutil.copytree(strangers, tmp_path / "before"))
    moved = (tmp_path / "before").rename(tmp_path / "after")
    assert "--data" in cli("audit", run).stderr
    assert json.loads(cli("audit", run, "--data", moved, "--json").stdout)["model"] == "each client"
    np.save(moved / "0.npy", np.load(moved / "1.npy") + 1)
    assert "does not hold the clips" in cli("audit", run, "--data", moved).stderr


@pytest.mark.slow
def test_a_run_that_held_nobody_out_is_refused(cli, trained, strangers, tmp_path):
    data = shutil.copytree(strangers, tmp_path / "data")
    rows = [
        f"{clip}.npy,pose{clip % 3},p{clip % 2},site0,{'train' if clip < 6 else 'test'}" for clip in range(12)
    ]
    (data / "clips.csv").write_text("\n".join(["path,label,subject,site,split", *rows]))
    done = cli("audit", trained("fedavg", data=data))
    assert (done.returncode, "--split subject" in done.stderr) == (2, True)
