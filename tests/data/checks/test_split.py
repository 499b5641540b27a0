import numpy as np

from fedgraph.data.checks.split import check_split
from tests.data.stores import make_store, record


def kinds(folder, rows):
    store = make_store(folder, [record(label, subject) for label, subject in rows])
    train = np.arange(len(rows)) < 2
    return [notice.kind for notice in check_split(store, train, ~train, "subject")]


def test_a_single_class_is_a_warning(tmp_path):
    assert kinds(tmp_path, [(0, "a"), (1, "a"), (0, "b")]) == []
    assert kinds(tmp_path, [(0, "a"), (0, "a"), (0, "b")]) == ["single_class"]
