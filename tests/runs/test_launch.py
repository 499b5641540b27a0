import json

import numpy as np
import pytest
import torch

import fedgraph
from fedgraph.config import load_config
from fedgraph.data.batching import make_batch
from fedgraph.data.federated import load_federated_data
from fedgraph.data.partition.clients import ClientSplit
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError
from fedgraph.runs.clients import divide_clips
from fedgraph.runs.saved_run import SavedRun
from tests.runs.quick import quick_run


@pytest.fixture(scope="module")
def apfl(tmp_path_factory):
    return quick_run(tmp_path_factory.mktemp("apfl"), "apfl", rounds=2)


def test_the_summary_says_what_ran_and_on_what(apfl):
    summary = json.loads((apfl.path / "summary.json").read_text())
    expected = {"format_version": 1, "method": "apfl", "dataset": "demo", "synthetic": True, "model": "stgat"}
    expected |= {"backend": "fused-cpu", "rounds": 2, "workers": 1, "resumed_from_round": None}
    assert summary == apfl.summary
    assert {key: summary[key] for key in expected} == expected
    assert sorted(row["name"] for row in summary["clients"]) == ["rhythm", "robotic", "yoga"]
    lines = [json.loads(line) for line in (apfl.path / "metrics.jsonl").read_text().splitlines()]
    assert [line["round"] for line in lines] == [1, 2]
    assert summary["accuracy"] == lines[-1]["test"]["accuracy"]


def test_the_stored_config_repeats_the_run_and_another_seed_does_not(apfl, tmp_path):
    again = fedgraph.run(config=apfl.path / "config.yaml", out=tmp_path / "again")
    other = fedgraph.run(config=apfl.path / "config.yaml", out=tmp_path / "other", seed=1)
    assert again.summary["model_digest"] == apfl.summary["model_digest"] != other.summary["model_digest"]


def test_a_saved_model_gives_the_logits_that_were_scored(apfl):
    saved = SavedRun(apfl.path)
    store = load_federated_data(saved.config.data, saved.config.seed).store
    scored = saved.checkpoint.scores()["yoga"]["predictions"]
    batch = make_batch(store, scored["clips"].numpy(), Preprocessor(saved.config.preprocess, saved.layout))
    torch.testing.assert_close(saved.model("yoga")(batch), scored["logits"], rtol=1e-3, atol=1e-4)
    assert not torch.allclose(saved.model()(batch), scored["logits"], rtol=1e-3, atol=1e-4)


def test_centralised_training_is_fedavg_with_one_client_holding_everything(tmp_path):
    pooled = quick_run(tmp_path / "pooled", "centralized")
    single = quick_run(tmp_path / "single", clients_by="iid", clients=1)
    weights = [SavedRun(result.path).ensemble()["members"] for result in (pooled, single)]
    torch.testing.assert_close(*weights, rtol=0, atol=0)
    assert all(row["train_clips"] and row["accuracy"] is not None for row in pooled.summary["clients"])


def test_an_unseen_client_is_not_scored_on_its_support_set(apfl, tmp_path):
    settings = {"federation.unseen": ["yoga"], "federation.support_fraction": 0.25}
    rows = {row["name"]: row for row in quick_run(tmp_path, settings=settings).summary["clients"]}
    whole = {row["name"]: row["test_clips"] for row in apfl.summary["clients"]}
    assert (rows["yoga"]["train_clips"], rows["yoga"]["test_clips"]) == (0, whole["yoga"] * 3 // 4)
    assert rows["rhythm"]["test_clips"] == whole["rhythm"]


def test_a_run_starts_from_another_runs_weights_and_preprocessing(apfl, tmp_path):
    settings = {"model.init_from": apfl.path, "federation.dropout": 1}
    idle = fedgraph.run(method="fedavg", dataset="demo", rounds=1, settings=settings, out=tmp_path)
    source, started = SavedRun(apfl.path), SavedRun(idle.path)
    assert started.config.preprocess == source.config.preprocess
    torch.testing.assert_close(started.ensemble()["members"], source.ensemble()["members"], rtol=0, atol=0)


def test_no_run_overwrites_another(apfl, tmp_path, monkeypatch):
    with pytest.raises(fedgraph.InputError, match="holds a run"):
        quick_run(apfl.path)
    monkeypatch.chdir(tmp_path)
    idle = {"federation.dropout": 1}
    assert [quick_run(None, settings=idle).path.name for _ in range(2)] == ["fedavg-demo", "fedavg-demo-2"]


def test_bfloat16_trains_to_a_nearby_loss(tmp_path):
    full, half = (quick_run(tmp_path / each, precision=each).summary for each in ("fp32", "bf16"))
    assert half["model_digest"] != full["model_digest"]
    assert half["loss"] == pytest.approx(full["loss"], rel=0.05)


def test_a_run_that_scores_nobody_says_what_it_needs(tmp_path, caplog):
    quick_run(tmp_path, "fedper", clients_by="subject")
    assert "No client was scored" in caplog.text


def test_a_client_with_no_run_to_start_from_is_refused_before_the_data_is_read(tmp_path):
    with pytest.raises(InputError, match=r"Name that in model\.init_from"):
        quick_run(tmp_path, settings={"model.init_client": "yoga"}, dataset="irds", data=tmp_path / "none")


def test_runs_that_share_a_split_share_their_support_sets():
    def support(seed):
        settings = {"data.seed": 0, "federation.support_fraction": 0.5}
        clips = ClientSplit("unseen", np.arange(0), np.arange(20))
        return divide_clips(load_config(None, settings, seed=seed), clips, 0)[3].tolist()

    assert support(1) == support(2)
