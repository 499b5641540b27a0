"""Checks that a split and its clients can measure what they are meant to."""

from collections.abc import Iterator, Sequence

import numpy as np

from fedgraph.data.arrays import Mask
from fedgraph.data.notices import Notice
from fedgraph.data.partition.clients import ClientSplit
from fedgraph.data.store.reader import ClipStore
from fedgraph.text import first_few


def check_split(store: ClipStore, train: Mask, test: Mask, split: str) -> Iterator[Notice]:
    """Warnings of subjects on both sides, of classes that never train, and of a single class."""
    shared = [str(name) for name in np.intersect1d(store.subjects[train], store.subjects[test]) if name]
    if shared and split != "random":
        yield Notice(
            "shared_subjects",
            f"The split '{split}' has {len(shared)} subject(s) in both training and test "
            f"({first_few(shared, 8)}), so its scores do not show how a model does on new people.",
        )
    if untrained := [store.classes[at] for at in np.setdiff1d(store.labels[test], store.labels[train])]:
        yield Notice(
            "untrained_classes",
            f"These classes have test clips but no training clips, so they score 0: "
            f"{first_few(untrained, 8)}.",
        )
    if len(trained := np.unique(store.labels[train])) == 1:
        yield Notice(
            "single_class",
            f"All training clips have one class, '{store.classes[trained[0]]}'. A model trained on them "
            "gives that label to everything, and its accuracy means nothing. Add clips of another class.",
        )


def check_clients(store: ClipStore, clients: Sequence[ClientSplit]) -> Iterator[Notice]:
    """Warnings of the classes that a client has on one side of the split only."""
    for client in clients:
        trained, tested = set(store.labels[client.train]), set(store.labels[client.test])
        for side, labels in (("training", tested - trained), ("test", trained - tested)):
            if labels:
                which = ", ".join(store.classes[label] for label in sorted(labels))
                detail = f" of {which}" if trained and tested else ""
                yield Notice("one_sided_classes", f"Client '{client.name}' has no {side} clips{detail}.")
