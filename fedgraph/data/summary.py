"""The summary of a data set and its clients that `fedgraph data info` prints."""

from typing import Any

import numpy as np

from fedgraph.data.arrays import Indices
from fedgraph.data.federated import FederatedData
from fedgraph.data.partition.clients import natural_order


def summarise(data: FederatedData) -> dict[str, Any]:
    """What `fedgraph data info --json` prints."""
    store = data.store

    def subjects(clips: Indices) -> list[str]:
        return sorted({name for name in store.subjects[clips].tolist() if name}, key=natural_order)

    frames = store.shapes[:, 1]
    return {
        "dataset": data.config.dataset,
        "synthetic": data.synthetic,
        "clips": len(store),
        "classes": data.classes,
        "class_clips": np.bincount(store.labels, minlength=len(data.classes)).tolist(),
        "subjects": subjects(np.arange(len(store))),
        "layout": data.layout.name,
        "joints": data.layout.num_joints,
        "persons": data.persons,
        "frames": {"min": int(frames.min()), "median": int(np.median(frames)), "max": int(frames.max())},
        "split": data.config.split,
        "clients_by": data.config.clients_by,
        "skipped": [{"path": clip.path, "reason": clip.reason} for clip in store.skipped],
        "warnings": [{"path": n.path, "kind": n.kind, "message": n.message} for n in data.notices],
        "clients": [
            {
                "name": client.name,
                "train_clips": len(client.train),
                "test_clips": len(client.test),
                "train_subjects": subjects(client.train),
                "test_subjects": subjects(client.test),
            }
            for client in data.clients
        ],
    }
