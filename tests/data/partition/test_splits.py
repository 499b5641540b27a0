import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.checks.split import check_split
from fedgraph.data.datasets.demo.dataset import Demo
from fedgraph.data.federated import load_federated_data
from fedgraph.data.partition.splits import resolve_split, split_clips
from fedgraph.errors import InputError
from tests.data.stores import make_store, record


def sides(seed=0, **settings):
    data = load_federated_data(DataConfig(**settings), seed)
    train, test = (np.sort(np.concatenate([getattr(c, s) for c in data.clients])) for s in ("train", "test"))
    return data.store, train, test


def split(store, split=None, **settings):
    config = DataConfig(split=resolve_split(store, Demo(), split), **settings)
    return split_clips(store, Demo(), config, np.random.default_rng(0))


def test_test_subjects_never_train_and_depend_on_neither_seed_nor_clients():
    store, train, test = sides()
    assert not set(store.subjects[train]) & set(store.subjects[test])
    assert len(train) + len(test) == len(store)
    assert len(set(store.subjects[test])) == 5
    assert np.array_equal(test, sides(seed=1, clients_by="dirichlet")[2])


def test_rare_classes_land_on_both_sides_or_else_in_training(tmp_path):
    records = [record(0, f"s{n}") for n in range(30)]
    records += [record(1, "s3"), record(1, "s17"), record(2, "s8"), record(2, "s21"), record(3, "s0")]
    store = make_store(tmp_path, records, classes="abcd")
    train, test = split(store, test_fraction=0.1)
    assert (set(store.labels[train]), set(store.labels[test])) == ({0, 1, 2, 3}, {0, 1, 2})


def test_more_subjects_are_held_out_if_each_site_needs_one(tmp_path):
    store = make_store(tmp_path, [record(0, f"{site}{n}", site) for site in "abc" for n in range(2)])
    assert sorted(store.sites[split(store)[1]]) == ["a", "b", "c"]
    assert split(store, test_fraction=0.15)[1].sum() == 1


def test_the_random_split_follows_the_seed_and_is_stratified(caplog):
    store, _, test = sides(split="random")
    assert np.bincount(store.labels[test]).tolist() == [8] * 11
    assert not np.array_equal(test, sides(seed=1, split="random")[2])
    assert np.array_equal(test, sides(split="random", clients_by="iid")[2])
    assert not caplog.records
    pinned = load_federated_data(DataConfig(split="random", seed=0), seed=5)
    assert sorted(np.concatenate([client.test for client in pinned.clients])) == test.tolist()


def test_folds_test_every_subject_once():
    tested = []
    for fold in range(4):
        store, train, test = sides(folds=4, fold=fold)
        assert not set(store.subjects[train]) & set(store.subjects[test])
        assert len(set(store.labels[test])) == 11
        tested += test.tolist()
    assert sorted(tested) == list(range(len(store)))


@pytest.mark.parametrize("name", ["subject", "random"])
def test_validation_never_touches_the_test_clips(name):
    store, training, _ = sides(split=name)
    scored = []
    for fold in range(5):
        _, train, held_out = sides(split=name, validation=True, fold=fold)
        assert sorted([*train, *held_out]) == training.tolist()
        assert not set(store.subjects[train]) & set(store.subjects[held_out])
        scored += held_out.tolist()
    assert sorted(scored) == training.tolist()


def test_a_split_in_the_data_overrides_and_warns_of_a_shared_subject(tmp_path, caplog):
    rows = [("ann", "train"), ("bob", "val"), ("ann", "test")]
    store = make_store(tmp_path, [record(0, subject, split=side) for subject, side in rows])
    assert np.array(split(store, validation=True)).tolist() == [[1, 0, 0], [0, 1, 0]]
    assert "shared_subjects" not in {
        n.kind for n in check_split(store, *split(store, validation=True), "fixed")
    }
    assert np.array(split(store, "random")).tolist() == [[1, 0, 0], [0, 0, 1]]
    assert "overrides --split random" in caplog.text
    assert "both training and test (ann)" in next(check_split(store, *split(store), "fixed")).message


@pytest.mark.parametrize(
    ("subjects", "tags", "settings", "message"),
    [
        (["a", "a"], {}, {}, "needs two subjects"),
        (["", ""], {}, {}, "no subject ids"),
        (["a", "b"], {}, {"folds": 3}, "more than the 2 subjects"),
        (["a", "b"], {}, {"folds": 2, "split": "random"}, "Use --split subject"),
        (["a", "b"], {}, {"split": "xsub"}, "Choose from: subject, random"),
        (["a", "b"], {"split": "train"}, {}, "leaves no test clips"),
    ],
)
def test_an_impossible_split_says_why(tmp_path, subjects, tags, settings, message):
    store = make_store(tmp_path, [record(0, subject, **tags) for subject in subjects])
    with pytest.raises(InputError, match=message):
        split(store, **settings)
