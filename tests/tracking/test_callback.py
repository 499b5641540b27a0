"""What the trackers are told, and that none can harm a run."""

import sys

import pytest

from fedgraph import InputError
from fedgraph.config import load_config, schema
from fedgraph.tracking.callback import TRACKERS
from fedgraph.tracking.tracker import Tracker
from tests.deploy.clinics import CLASSES, SECRET, Federation, lines_of, simulate, write_recordings

TRACKED = {"tracking": ["tensorboard"]}


@pytest.fixture(scope="module")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("clinics"))


@pytest.fixture
def tracker(monkeypatch):
    class Recorder(Tracker):
        """Fails at the step `fault`: a round, "start" or "close"."""

        fault, starts, rounds, ends = None, [], [], []

        def __init__(self, folder, run_id, settings):
            self.step("start")
            self.starts.append((run_id, settings))

        def log(self, round_number, figures):
            self.step(round_number)
            self.rounds.append((round_number, figures))

        def close(self, finished):
            self.ends.append(finished)
            self.step("close")

        def step(self, name):
            if name == self.fault:
                raise OSError("the disk is full")

    monkeypatch.setitem(TRACKERS, "tensorboard", Recorder)
    return Recorder


def test_tracking_is_off_by_default_and_takes_only_known_names():
    assert load_config().tracking == []
    assert tuple(load_config(settings=["tracking=[tensorboard,wandb]"]).tracking) == schema.TRACKERS
    assert tuple(TRACKERS) == schema.TRACKERS
    with pytest.raises(InputError, match="any of tensorboard and wandb"):
        load_config(settings=["tracking=[mlflow]"])
    with pytest.raises(InputError, match=r"Write it as \[wandb\]"):
        load_config(settings=["tracking=wandb"])


@pytest.mark.slow
def test_a_tracker_turned_on_later_gets_every_round_and_no_model_changes(recordings, tmp_path, tracker):
    settings = {"privacy.epsilon": 8, "privacy.noise_from_seed": True}
    plain, tracked = (
        simulate(recordings, tmp_path / str(len(more)), "fedavg", settings | more, rounds=1, model="linear")
        for more in ({}, TRACKED)
    )
    assert plain.summary["model_digest"] == tracked.summary["model_digest"]
    tracker.rounds.clear()

    simulate(recordings, out := tmp_path / "later", "fedavg", rounds=1)
    simulate(recordings, out, "fedavg", TRACKED, rounds=2, resume=True)
    for (number, figures), record in zip(tracker.rounds, lines_of(out / "metrics.jsonl"), strict=True):
        assert number == record["round"]
        assert figures["test/accuracy_weighted"] == record["test"]["accuracy"]["weighted"]
        assert figures["client_accuracy/north"] == record["test"]["clients"]["north"]["accuracy"]
    assert tracker.ends == [True, True]


@pytest.mark.parametrize("fault", ["start", 2, "close"])
def test_a_failure_stops_no_run_and_resuming_fills_the_gap(recordings, tmp_path, tracker, caplog, fault):
    tracker.fault = fault
    assert simulate(recordings, tmp_path, "fedavg", TRACKED, rounds=3).summary["rounds"] == 3
    assert caplog.text.count("Tracking with tensorboard stopped (OSError: the disk is full)") == 1
    tracker.fault = None
    simulate(recordings, tmp_path, "fedavg", rounds=4, resume=True)
    assert [number for number, _ in tracker.rounds] == [1, 2, 3, 4]
    assert len({run_id for run_id, _ in tracker.starts}) == 1


def test_a_missing_library_names_the_extra(recordings, tmp_path, monkeypatch, caplog):
    monkeypatch.setitem(sys.modules, "wandb", None)
    monkeypatch.setenv("WANDB_ERROR_REPORTING", "false")
    assert simulate(recordings, tmp_path, "fedavg", {"tracking": ["wandb"]}, rounds=1).summary["rounds"] == 1
    assert "`tracking` extra" in caplog.text


def test_clients_that_are_subjects_are_not_named(recordings, tmp_path, tracker):
    settings = TRACKED | {"federation.unseen": [f"{SECRET}-north-train0"]}
    simulate(recordings, tmp_path, "fedavg", settings, rounds=1, clients_by="subject")
    assert "test/accuracy_mean" in tracker.rounds[0][1]
    assert tracker.starts[0][1]["train.rounds"] == 1
    assert SECRET not in repr((tracker.starts, tracker.rounds))


@pytest.mark.parametrize(
    ("privacy", "scores"),
    [
        ({"privacy.secure_aggregation": True}, {"test/accuracy_weighted", "test/loss"}),
        ({"privacy.epsilon": 8}, set()),
    ],
)
@pytest.mark.slow
def test_only_the_coordinator_logs_and_only_what_it_may_know(recordings, tmp_path, tracker, privacy, scores):
    federation = Federation(tmp_path, recordings)
    federation.classes = CLASSES
    federation.serve("fedavg", TRACKED | privacy, rounds=1, model="linear")
    ((_, figures),) = tracker.rounds
    assert {name for name in figures if "accuracy" in name or "loss" in name} == scores
    assert figures["clients/trained"] == 3
