"""With every site present, a federation ends exactly as its simulation does."""

import json

import pytest

import fedgraph
from fedgraph.deploy.site.join import finish_site
from fedgraph.federation.payload import digest
from fedgraph.methods.registry import METHODS
from fedgraph.runs.saved_run import SavedRun
from tests.deploy.clinics import CLASSES, CLINICS, SECRET, Federation, simulate


def assert_same_run(real, simulated):
    for key in ("model_digest", "accuracy", "macro_f1", "loss", "rounds", "scored_with"):
        assert real.summary[key] == simulated.summary[key]
    assert SavedRun(real.path).setup.clients == SavedRun(simulated.path).setup.clients
    assert SavedRun(real.path).calibration() == SavedRun(simulated.path).calibration()


def test_what_needs_single_clips_stays_at_the_sites(federation):
    summary = federation.serve("fedavg", rounds=1).summary
    assert (summary["auc"], summary["duplicates_across_split"]) == (None, None)
    assert not (federation.out / "predictions.csv").exists()
    own = SavedRun(federation.site_run("north"))
    assert (own.summary["auc"] is None, own.summary["duplicates_across_split"]) == (False, 0)
    assert SECRET in (own.path / "predictions.csv").read_text()


@pytest.mark.parametrize("method", [name for name, each in METHODS.items() if not each.pools_data])
def test_every_method_ends_as_its_simulation(federation, recordings, tmp_path, method):
    simulated = simulate(recordings, tmp_path / "simulation", method)
    assert_same_run(federation.serve(method), simulated)
    for clinic in CLINICS:
        own, expected = SavedRun(federation.site_run(clinic)), SavedRun(simulated.path)
        assert digest(own.ensemble()) == digest(expected.ensemble(clinic))
        assert own.calibration() is not None
        assert own.calibration() == expected.calibration(clinic)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("apfl", {"federation.participation": 0.67, "federation.score_every": 2, "seed": 5}),
        (
            "cf-stgat",
            {"federation.unseen": ["north"], "federation.support_fraction": 0.4, "method.unseen": "nearest"},
        ),
    ],
)
def test_sampling_and_unseen_sites_are_as_simulated(federation, recordings, tmp_path, method, settings):
    simulated = simulate(recordings, tmp_path / "simulation", method, settings)
    assert_same_run(federation.serve(method, settings), simulated)


def test_a_warm_start_reaches_the_sites_without_its_path(federation, recordings, tmp_path, simulated_apfl):
    settings = {"model.init_from": str(simulated_apfl.path)}
    simulated = simulate(recordings, tmp_path / "simulation", "apfl", settings)

    def restart_north(site, message, answer):
        federation.join("north")
        return answer

    federation.network.tamper = restart_north
    assert_same_run(federation.serve("apfl", settings), simulated)
    messages = [
        message for site, message, _ in federation.network.traffic if site == "north" and "plan" in message
    ]
    assert sum(message["pretrained"] is not None for message in messages) == 1
    assert str(simulated_apfl.path) not in json.dumps(messages[0]["plan"])


def test_in_a_trial_each_site_takes_its_share_of_pooled_data(tmp_path, recordings, simulated_apfl):
    assert_same_run(Federation(tmp_path, recordings, data=recordings).serve("apfl"), simulated_apfl)


def test_the_classes_are_the_union(federation):
    federation.serve("fedavg", rounds=1)
    assert SavedRun(federation.out).classes == SavedRun(federation.site_run("north")).classes == CLASSES


def test_a_site_predicts_with_its_own_model_and_classes(federation, recordings, tmp_path, cli):
    settings, clip = {"train.own_classes": True}, recordings / "north" / f"{SECRET}-0.npy"
    federation.serve("fedper", settings)
    simulated = simulate(recordings, tmp_path / "simulation", "fedper", settings)
    expected = fedgraph.load(simulated.path, "north").predict(clip)
    assert set(expected.probabilities) == set(CLINICS["north"])
    for more in ([], ["--client", "north"]):
        (row,) = json.loads(cli("predict", federation.site_run("north"), clip, "--json", *more).stdout)
        assert (row["label"], row["probability"]) == (expected.label, expected.probability)
    assert "Use a site's folder" in cli("predict", federation.out, clip, "--client", "north").stderr


@pytest.mark.slow
def test_figures_by_subject_and_alpha_are_in_the_sites_report_alone(federation):
    federation.serve("apfl", {"report": True})
    central = (federation.out / "report.html").read_text()
    own = (finish_site(federation.sites["north"]).path / "report.html").read_text()
    assert "ward10" in central
    for title in ("Accuracy by subject", "How personal each client"):
        assert title in own
        assert title not in central
