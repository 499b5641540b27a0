"""The privacy settings, through the command."""

import pytest
import yaml

from fedgraph.config import load_config
from fedgraph.runs.configuration import resolve_config
from fedgraph.runs.progress import ProgressCallback
from fedgraph.runs.saved_run import SavedRun
from fedgraph.training.client import Client
from tests.privacy.toy import accepted
from tests.runs.toy import ROUNDS, result_of, summary_of

EPSILON, SECURE = "--set=privacy.epsilon=8", "--set=privacy.secure_aggregation=true"
CLIP = "--set=privacy.unit=clip"


def test_which_methods_are_covered():
    by_clip = {"local", "centralized", "fedavg", "fedprox", "fedavgm", "fedadam", "fedyogi", "apfl", "ditto"}
    by_subject = by_clip | {"moon", "perfedavg", "fedbn", "fedper", "fedrep"}
    summed = by_subject - {"centralized"} | {"scaffold", "fednova"}
    assert set(accepted(epsilon=8, unit="clip")) == by_clip
    assert set(accepted(epsilon=8)) == by_subject
    assert set(accepted(secure_aggregation=True)) == summed
    assert set(accepted(min_contributors=3)) == summed | {"ifca", "fedclar", "cf-stgat"}


@pytest.mark.parametrize(
    ("method", "flags", "reason"),
    [
        ("ifca", [EPSILON], "each client's own reply"),
        ("cf-stgat", [SECURE], "each client's own reply"),
        ("fedap", ["--set=privacy.min_contributors=3"], "cannot be kept"),
        ("scaffold", [EPSILON], "control_change"),
        ("fedrep", [EPSILON], "--model tcn"),
        ("moon", [EPSILON, CLIP], "one gradient step"),
        ("fedavg", [EPSILON, CLIP, "--set=train.mixup=0.2"], "train.mixup"),
        ("fedavg", [EPSILON, CLIP, "--set=data.background=true"], "data.background"),
        ("fedavg", [EPSILON, "--set=train.target_steps=100"], "Give --rounds"),
        ("fedavg", [CLIP], "protects nothing alone"),
        ("fedavg", [SECURE, "--set=privacy.min_contributors=1"], "hides nothing"),
        ("fedavg", ["--set=privacy.epsilon=0"], "privacy.epsilon"),
    ],
)
def test_what_is_not_covered_is_refused_before_the_data_is_looked_for(cli, tmp_path, method, flags, reason):
    done = cli("run", "--method", method, "--dataset=folder", "--data", tmp_path / "absent", *flags)
    assert (done.returncode, reason in done.stderr) == (2, True), done.stderr


def test_a_secure_sum_of_two_must_be_asked_for(here, tmp_path):
    two = (SECURE, "--set=federation.participation=0.5")
    assert "only 2 of the 3 clients" in here(tmp_path, "fedavg", *two).stderr
    done = here(tmp_path, "fedavg", *two, "--set=privacy.min_contributors=2")
    assert "each could work out the other's update" in done.stdout
    assert summary_of(tmp_path)["privacy"] is None


def test_epsilon_is_all_that_a_user_writes(cli, recordings, tmp_path):
    data = ("--dataset=folder", "--data", recordings, "--layout=coco17", "--threads=1", "--backend=reference")
    done = cli("run", "--method=fedavg", *data, EPSILON, "--out", tmp_path)
    summary = summary_of(tmp_path)
    assert (summary["model"], summary["rounds"]) == ("linear", 20)
    sigma = pytest.approx(2.6844, abs=1e-3)
    assert summary["privacy"] == {"unit": "subject", "epsilon": 8, "delta": 1e-5, "noise_multiplier": sigma}
    for text in (done.stdout, (tmp_path / "report.html").read_text(encoding="utf-8")):
        assert "Each person is protected by differential privacy with ε = 8" in text
        assert "at most 26%" in text
    assert not [*tmp_path.rglob("*.key")]
    assert SavedRun(tmp_path).calibration() is None
    assert SavedRun(tmp_path).calibration("north") is not None
    stored = yaml.safe_load((tmp_path / "config.yaml").read_text())["privacy"]
    assert (stored["clip_norm"], stored["min_contributors"]) == (0.01, 3)
    assert "more --rounds to go on" not in cli("run", "--resume", "--out", tmp_path).stderr
    assert "would exceed" in cli("run", "--resume", "--rounds=21", "--out", tmp_path).stderr


@pytest.mark.slow
@pytest.mark.parametrize("flags", [[EPSILON], [SECURE]], ids=["epsilon", "secure"])
def test_workers_change_nothing(launch, here, tmp_path, flags):
    assert here(tmp_path / "one", "apfl", *flags).returncode == 0
    launch(tmp_path / "two", "apfl", *flags, "--workers=2")
    assert result_of(tmp_path / "two") == result_of(tmp_path / "one")


@pytest.mark.slow
def test_a_resumed_run_repeats_its_noise(here, tmp_path, monkeypatch):
    def stop(self, outcome, checkpoint):
        raise OSError("stopped")

    here(tmp_path / "whole", "moon", EPSILON)
    with monkeypatch.context() as patch:
        patch.setattr(ProgressCallback, "on_round_end", stop)
        assert here(tmp_path / "resumed", "moon", EPSILON).returncode == 1
    here(tmp_path / "resumed", "moon", EPSILON, "--resume")
    assert 0 < summary_of(tmp_path / "resumed")["resumed_from_round"] < ROUNDS
    assert result_of(tmp_path / "resumed") == result_of(tmp_path / "whole")


@pytest.mark.slow
@pytest.mark.parametrize("from_seed", [False, True])
def test_the_seed_gives_the_noise_only_if_asked_and_the_run_then_says_so(
    here, tmp_path, monkeypatch, from_seed
):
    digests = set()
    for user in ("first", "second"):
        monkeypatch.setattr(
            "fedgraph.runs.protection.cache_dir", lambda purpose, user=user: tmp_path / "keys" / user
        )
        done = here(tmp_path / user, "fedavg", EPSILON, f"--set=privacy.noise_from_seed={from_seed}")
        digests.add(summary_of(tmp_path / user)["model_digest"])
    assert len(digests) == (1 if from_seed else 2)
    assert ("no privacy guarantee" in done.stdout) == from_seed


def test_a_run_says_which_of_its_models_are_not_covered(here, tmp_path):
    assert here(tmp_path, "fedper", EPSILON).returncode == 0
    assert "There is no general model" in " ".join(summary_of(tmp_path)["privacy_statement"])


@pytest.mark.slow
def test_a_comparison_says_which_rows_have_a_guarantee(cli, recordings, tmp_path):
    data = ("--dataset=folder", "--data", recordings, "--layout=coco17", "--threads=1", "--backend=reference")
    short = ("--rounds=1", "--seeds=1", "--set=report=false")
    done = cli("compare", "--methods=local,fedavg", *data, *short, EPSILON, "--out", tmp_path)
    assert "local: No model of this run has a privacy guarantee" in done.stdout
    assert "fedavg: Each person is protected" in done.stdout
    assert "no general model" not in done.stdout


def test_no_setting_follows_from_the_clips():
    settings = {
        "method.name": "fedavg",
        "data.dataset": "folder",
        "data.background": True,
        "privacy.epsilon": 8,
    }

    def resolved(clips, **of_data):
        clients = [Client(at, str(at), clips, clips) for at in range(3)]
        return resolve_config(load_config(settings=settings), clients, of_data)

    assert resolved(5, persons=1, flat=False, window=0.5) == resolved(5000, persons=2, flat=True, window=3.0)
