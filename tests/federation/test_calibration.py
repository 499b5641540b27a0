from dataclasses import replace

import numpy as np
import pytest
import torch

from fedgraph.config import FederationConfig
from fedgraph.federation.calibration.fit import Calibration
from fedgraph.federation.calibration.measures import MEASURES, measure_clips
from fedgraph.federation.calibration.sums import training_sums
from fedgraph.methods.registry import METHODS
from tests.federation.toy import CLASSES, simulate, toy_client, toy_clients

CALIBRATED = FederationConfig(calibrate=True)


def sums_of(data, model):
    return training_sums(data, model, np.arange(CLASSES), np.random.default_rng(0), 64)


def fits(history):
    return [response.calibration for request, response in history.traffic if request.final]


def test_a_model_that_is_twice_as_sure_gets_twice_the_temperature():
    data = toy_client(0, 300)
    once, twice = (
        Calibration.fit(sums_of(data, lambda batch, k=k: k * batch.x[:, :CLASSES])) for k in (2, 4)
    )
    assert twice.temperature == pytest.approx(2 * once.temperature)
    assert twice.limits["top_logit"][0] == pytest.approx(once.limits["top_logit"][0] + 1)


def test_fewer_people_mean_less_certainty():
    sums = sums_of(toy_client(0, 30), lambda batch: batch.x[:, :CLASSES])
    unnamed, one, ten, many = (Calibration.fit(sums | {"subjects": n}).temperature for n in (0, 1, 10, 30))
    assert one > ten == unnamed > many


@pytest.mark.parametrize("clips", [1, 20, 700])
def test_each_training_clip_counts_once(clips):
    sums = sums_of(toy_client(0, clips), lambda batch: 0 * batch.x[:, :CLASSES])
    assert float(sums["histograms"][-1].sum()) == pytest.approx(clips)
    assert sums["losses"].tolist() == pytest.approx([clips * np.log(CLASSES)] * len(sums["losses"]))


def test_a_clip_that_favours_no_class_is_unknown():
    fit = Calibration.fit(sums_of(toy_client(0, 300), lambda batch: 2 * batch.x[:, :CLASSES]))
    measured = measure_clips(
        torch.tensor([[4.0, 0, 0], [9.1, 9, 9]]), np.full((2, len(MEASURES) - 1), np.nan)
    )
    assert fit.unknown_reasons(measured).tolist() == ["", "like none of the classes"]


@pytest.mark.parametrize(("method", "distinct"), [("fedavg", 1), ("ditto", 3), ("fedbn", 3)])
def test_personal_models_get_their_own_fit_and_an_unseen_client_the_pooled_one(method, distinct):
    history = simulate(METHODS[method], toy_clients(30, 40, 0), federation=CALIBRATED)
    assert len({str(fit) for fit in fits(history)}) == distinct
    assert fits(history)[2] == history.outcomes[-1].calibration
    assert [outcome.calibration is None for outcome in history.outcomes] == [True, True, False]


@pytest.mark.parametrize("fault", [{"losses": torch.zeros(3)}, {"subjects": torch.tensor(-1.0)}, {"more": 1}])
def test_faulty_sums_are_rejected_and_the_others_are_used(fault):
    def spoil(request, response):
        is_spoilt = request.kind == "calibrate" and request.client == 1
        return replace(response, reply=response.reply | fault) if is_spoilt else response

    history = simulate(METHODS["fedavg"], federation=CALIBRATED, tamper=spoil)
    assert list(history.record["rejected"]) == ["client-1"]
    assert all(fits(history))
