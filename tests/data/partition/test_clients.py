import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.config.fields import build
from fedgraph.data.checks.split import check_clients
from fedgraph.data.federated import load_federated_data
from fedgraph.data.partition.clients import make_clients
from fedgraph.errors import InputError
from tests.data.stores import make_store, record


def load(seed=0, **settings):
    return load_federated_data(build(DataConfig, settings, "data."), seed)


def class_counts(data, side):
    return np.array([np.bincount(data.store.labels[getattr(c, side)], minlength=11) for c in data.clients])


@pytest.mark.parametrize("clients_by", ["site", "theme", "subject", "iid", "dirichlet"])
def test_every_clip_has_one_place_and_the_resolved_config_repeats_it(clients_by):
    def places(data):
        return np.concatenate([clips for c in data.clients for clips in (c.train, c.test)]).tolist()

    data = load(clients_by=clients_by)
    assert sorted(places(data)) == list(range(len(data.store)))
    assert places(load_federated_data(data.config, 0)) == places(data)


def test_held_out_subjects_are_unseen_clients_at_the_end():
    sizes = [(len(c.train) > 0, len(c.test) > 0) for c in load(clients_by="subject").clients]
    assert sizes == [(True, False)] * 20 + [(False, True)] * 5


def test_test_clips_follow_each_clients_labels():
    data = load(clients_by="dirichlet", clients=4)
    train, test = class_counts(data, "train"), class_counts(data, "test")
    assert np.abs(test - train / train.sum(axis=0) * test.sum(axis=0)).max() < 1


def test_a_smaller_alpha_skews_more_and_leaves_no_client_empty():
    even, skewed = (
        class_counts(load(clients_by="dirichlet", clients=20, dirichlet_alpha=alpha), "train")
        for alpha in (100, 0.01)
    )
    assert (skewed > 0).sum() < (even > 0).sum() / 4
    assert skewed.sum(axis=1).min() >= 1


def test_iid_clients_are_equal_and_follow_the_seed():
    data = load(clients_by="iid")
    assert {len(client.train) for client in data.clients} == {35, 36}
    assert set(data.clients[0].train) != set(load(seed=1, clients_by="iid").clients[0].train)


def test_clients_are_named_in_natural_order_and_one_sided_classes_are_noted(tmp_path):
    rows = [(0, "site10"), (0, "site2"), (1, "site2"), (0, "site2")]
    store = make_store(tmp_path, [record(label, "p1", site, setup=site[4:]) for label, site in rows])
    train = np.array([True, True, True, False])

    def names(clients_by):
        return [c.name for c in make_clients(store, train, ~train, DataConfig(clients_by=clients_by), None)]

    assert names("subject-setup") == ["p1-2", "p1-10"]
    assert names("site") == ["site2", "site10"]
    clients = make_clients(store, train, ~train, DataConfig(clients_by="site"), None)
    assert [notice.message for notice in check_clients(store, clients)] == [
        "Client 'site2' has no test clips of b.",
        "Client 'site10' has no test clips.",
    ]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"clients_by": "setup"}, "no setup ids.*Choose from: site, theme, subject, iid"),
        ({"clients_by": "subjcet"}, "Did you mean 'subject'"),
        ({"clients": 5}, "clients by theme makes 3"),
        ({"clients_by": "iid", "clients": 999}, "Lower --clients"),
        ({"clients": 0}, "at least 1"),
        ({"dirichlet_alpha": float("nan")}, "a finite number"),
        ({"test_fraction": 1}, "below 1"),
        ({"fold": 1}, "unless data.folds"),
        ({"validation": True, "fold": 5}, "0 to 4"),
        ({"child_only": True}, "MMASD"),
        ({"dataset": "mmsad"}, "Did you mean 'mmasd'"),
        ({"path": "recordings"}, "the data set is demo"),
    ],
)
def test_wrong_settings_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        load(**settings)
