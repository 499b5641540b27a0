import pytest

from fedgraph.errors import InputError
from fedgraph.federation.payload import named_tensors
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.fedper import FedPer
from fedgraph.methods.fedrep import FedRep
from fedgraph.methods.local import Local
from fedgraph.training.weights import pick
from tests.federation.toy import assert_differ, assert_same, simulate, toy_client, toy_clients
from tests.methods.helpers import SWAPPED, assert_same_scored_models

both = pytest.mark.parametrize("method", [FedPer, FedRep])


def test_an_empty_head_is_fedavg_and_a_whole_model_head_is_local():
    assert_same_scored_models(simulate(FedPer, head=[]), simulate(FedAvg))
    assert_same_scored_models(simulate(FedPer, head=["embed", "whiten", "classifier"]), simulate(Local))


@both
def test_the_default_is_neither_fedavg_nor_local(method):
    for other in (FedAvg, Local):
        assert_differ(simulate(method).scored_weights(0), simulate(other).scored_weights(0))


@both
def test_the_head_is_never_sent_and_the_bodys_statistics_are(method):
    traffic = [(request.message, response.reply) for request, response in simulate(method).traffic]
    names = {path[-1] for path, _ in named_tensors(traffic)}
    assert "whiten.running_var" in names
    assert not any(name.startswith("classifier") for name in names)


@both
def test_an_unseen_client_fits_a_head_on_its_support_set_alone(method):
    history = simulate(method, [*toy_clients(20, 20), toy_client(2, 0, support_clips=12, relabel=SWAPPED)])
    body = history.state["model"]
    assert_same(pick(history.scored_weights(2), body), body)
    assert history.record["test"]["clients"]["client-2"]["accuracy"] > 0.8


def test_an_unknown_layer_is_refused_with_the_nearest_name():
    with pytest.raises(InputError, match=r"method\.head 'clasifier'.*Did you mean 'classifier'"):
        simulate(FedPer, head=["clasifier"])
