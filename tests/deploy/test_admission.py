"""A site that joins a run under way."""

import shutil

import numpy as np
import pytest
import torch

import fedgraph
from fedgraph.deploy.site.join import finish_site
from fedgraph.errors import InputError
from fedgraph.federation.payload import decode
from fedgraph.methods.registry import METHODS
from fedgraph.runs.saved_run import SavedRun
from tests.deploy.clinics import CLASSES, SECRET, CrashError, Federation, lines_of, step_of

ROUNDS = 4


def arriving(federation, late="north", crash_at=None):
    """`late` is not listed when the run starts, and connects during round 2."""
    federation.listed = [name for name in federation.sites if name != late]
    federation.network.away[late] = float("inf")

    def delay(site, message):
        if step_of(message) == ("train", 2):
            federation.network.away.pop(late, None)
        if step_of(message) == crash_at:
            raise CrashError
        return 0

    federation.network.delay = delay
    return federation


def trainers(federation):
    return [sorted(record["train"]) for record in lines_of(federation.out / "metrics.jsonl")]


@pytest.mark.parametrize(
    "method",
    [
        pytest.param(name, marks=[] if name in ("apfl", "fedap") else pytest.mark.slow)
        for name in METHODS
        if name != "centralized"
    ],
)
def test_it_trains_from_the_next_round_and_gets_a_model(federation, recordings, method):
    summary = arriving(federation).serve(method, rounds=ROUNDS).summary
    assert trainers(federation) == [["ward10", "ward9"]] * 2 + [["north", "ward10", "ward9"]] * 2
    assert federation.absences() == [[]] * ROUNDS
    assert [client["name"] for client in summary["clients"]] == ["ward9", "ward10", "north"]
    own = finish_site(federation.sites["north"]).path
    for run in (federation.out, own):
        late = [line for line in (run / "model-card.md").read_text().splitlines() if "joined late" in line]
        assert late == ["The site north joined late, in round 3 of 4."]
    model = fedgraph.load(own)
    assert model.predict(recordings / "north" / f"{SECRET}-0.npy").label in CLASSES


def test_a_resumed_run_keeps_it_and_scaffolds_control_stays_the_mean(tmp_path, recordings):
    unbroken = arriving(Federation(tmp_path / "unbroken", recordings))
    expected = unbroken.serve("scaffold", rounds=ROUNDS).summary["model_digest"]
    broken = arriving(Federation(tmp_path / "broken", recordings), crash_at=("score", 3))
    with pytest.raises(CrashError):
        broken.serve("scaffold", rounds=ROUNDS)
    broken.network.delay = lambda site, message: 0
    assert broken.serve("scaffold", rounds=ROUNDS, resume=True).summary["model_digest"] == expected

    run = SavedRun(unbroken.out)
    total = sum(client.train_clips for client in run.setup.clients)
    for name, control in run.checkpoint.server_state()["control"].items():
        mean = 0
        for client in run.setup.clients:
            state = run.checkpoint.client_state(client.index)["name"]
            own = decode((unbroken.site_run(client.name) / "state" / f"{state}.safetensors").read_bytes())
            mean += own["control"][name] * client.train_clips / total
        torch.testing.assert_close(control, mean, atol=1e-4, rtol=1e-4)


def test_it_joins_a_run_with_differential_privacy(federation):
    federation.classes = CLASSES
    arriving(federation).serve("fedavg", {"privacy.epsilon": 8}, rounds=ROUNDS)
    assert len(lines_of(federation.folder / "north" / "privacy" / "ledger.jsonl")) == 2


def flatten(federation, recordings):
    copy = shutil.copytree(recordings / "north", federation.folder / "flat")
    for path in copy.glob("*.npy"):
        np.save(path, np.load(path)[..., :2])
    federation.join("north", data=copy)


@pytest.mark.parametrize(
    ("late", "prepare", "settings", "cause"),
    [
        ("ward10", None, {}, "the model has no class 'jump'"),
        ("north", flatten, {}, "clips are 2D"),
        ("north", lambda each, _: each.join("north", dataset="demo", data=None, layout=None), {}, "layout"),
        ("north", lambda each, _: each.ask_for("north", min_contributors=3), {}, "asks for 3 contributors"),
        ("north", None, {"privacy.secure_aggregation": True, "privacy.min_contributors": 2}, "secure"),
    ],
)
def test_one_that_does_not_fit_is_told_why_and_the_run_goes_on(
    federation, recordings, late, prepare, settings, cause
):
    if prepare:
        prepare(federation, recordings)
    summary = arriving(federation, late).serve("fedavg", settings, rounds=3).summary
    assert [client["name"] for client in summary["clients"]] == federation.listed
    with pytest.raises(InputError, match=cause):
        finish_site(federation.sites[late])
