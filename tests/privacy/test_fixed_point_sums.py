import pytest
import torch

from fedgraph.errors import RunError
from fedgraph.federation.payload import digest
from fedgraph.privacy.fixed_point import MOST_TERMS, from_fixed, to_fixed
from fedgraph.privacy.fixed_point_sums import FixedPointSums
from fedgraph.privacy.wrapper import VECTOR
from tests.federation.toy import distance, toy_clients, toy_task
from tests.privacy.toy import accepted, plain, private, quick_for, run


@pytest.mark.parametrize("name", quick_for({"fedavg", "fednova"}, accepted(secure_aggregation=True)))
def test_the_result_is_the_methods_own_but_for_rounding(name):
    # Each takes three steps, so that the mean of batch norm's counters is also their maximum.
    task, clients = toy_task(rounds=2), toy_clients(10, 11, 13)
    exact, summed = run(plain(name, task), clients), run(FixedPointSums(plain(name, task)), clients)
    for client in range(3):
        first, second = (
            {key: tensor for key, tensor in each.scored_weights(client).items() if tensor.is_floating_point()}
            for each in (exact, summed)
        )
        assert distance(first, second) < 1e-5
    assert summed.record["test"]["accuracy"] == exact.record["test"]["accuracy"]


def test_masks_that_cancel_change_no_bit():
    generator = torch.Generator().manual_seed(0)
    masks = []

    def masked(request, response):
        if VECTOR in response.reply:
            vector = response.reply[VECTOR]
            drawn = torch.randint(-(2**63), 2**63 - 1, vector.shape, generator=generator)
            masks.append(-masks[-1] - masks[-2] if request.client == 2 else drawn)
            response.reply[VECTOR] = vector + masks[-1]
        return response

    method, clients = FixedPointSums(plain("scaffold", toy_task())), toy_clients(9, 14, 20)
    assert digest(run(method, clients, tamper=masked).state) == digest(run(method, clients).state)
    assert len(masks) == 9


def test_the_most_terms_of_the_largest_size_do_not_overflow():
    largest = torch.tensor([2.0**31 - 1, 1 - 2.0**31], dtype=torch.float64)
    assert torch.equal(from_fixed(to_fixed(largest) * MOST_TERMS), largest * MOST_TERMS)
    for value in (2.0**31, torch.nan):
        with pytest.raises(RunError, match="secure sum"):
            to_fixed(torch.tensor([value]))


@pytest.mark.parametrize("wrap", [FixedPointSums, lambda method: private("fedavg", method.task)])
def test_no_sums_for_calibration_are_asked_for(wrap):
    def asked(method):
        history = run(method, clients, calibrate=True)
        return "calibrate" in {request.kind for request, _ in history.traffic}, history.outcomes[
            -1
        ].calibration

    method, clients = plain("fedavg", toy_task(rounds=1)), toy_clients(9, 9, 9)
    assert asked(wrap(method)) == (False, None)
