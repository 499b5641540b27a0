"""Each client's clips in a run, after `federation.unseen` and `federation.support_fraction`."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from fedgraph.config import RunConfig
from fedgraph.data.batching import BatchLoader
from fedgraph.data.body.descriptors import describe_clips
from fedgraph.data.partition.clients import ClientSplit
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.subjects import SubjectUse, subject_uses
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.errors import InputError, unknown_name
from fedgraph.training.client import Client, ClientData
from fedgraph.training.seeding import random_stream


class ClientClips(NamedTuple):
    """A client, and the indices of its clips. `ClientData` describes the three kinds."""

    client: Client
    train: np.ndarray
    test: np.ndarray
    support: np.ndarray


def divide_clips(config: RunConfig, split: ClientSplit, index: int) -> ClientClips:
    """The clips of the client at `index`."""
    train = split.train[:0] if split.name in config.federation.unseen else split.train
    share = 0 if len(train) else config.federation.support_fraction
    count = min(math.ceil(share * len(split.test)), max(len(split.test) - 1, 0))
    seed = config.data.split_seed(config.seed)
    support = np.sort(random_stream(seed, index, "support").permutation(split.test)[:count])
    test = np.setdiff1d(split.test, support)
    return ClientClips(Client(index, split.name, len(train), len(test)), np.sort(train), test, support)


def divide_all_clips(
    config: RunConfig, splits: Sequence[ClientSplit], noun: str = "client"
) -> list[ClientClips]:
    """The clips of a whole federation. Messages call its members `noun`."""
    names = [split.name for split in splits]
    for name in config.federation.unseen:
        if name not in names:
            raise unknown_name(f"{noun} in federation.unseen", name, names)
    divided = [divide_clips(config, split, index) for index, split in enumerate(splits)]
    if all(clips.client.unseen for clips in divided):
        raise InputError(f"No {noun} has training clips. Leave at least one out of federation.unseen.")
    return divided


def client_data(config: RunConfig, store: ClipStore, divided: Sequence[ClientClips]) -> list[ClientData]:
    """The clients with a loader for their clips. `config` must be resolved."""
    load = BatchLoader(store, Preprocessor(config.preprocess, store.layout))
    subjects = store.subjects.tolist()
    clips_of = Counter(subjects[clip] for clips in divided for clip in clips.train)

    def describe(clips: np.ndarray) -> np.ndarray:
        return describe_clips((store.clip(int(clip)) for clip in clips), store.layout)

    def subject_count(train: np.ndarray) -> float:
        own = Counter(subjects[clip] for clip in train)
        return float(sum(count / clips_of[name] for name, count in own.items() if name))

    return [
        ClientData(
            *clips,
            store.labels,
            subjects,
            load,
            load.crops,
            store.sources,
            describe,
            subject_count(clips.train),
        )
        for clips in divided
    ]


def subjects_of(store: ClipStore, clients: Sequence[ClientData]) -> list[SubjectUse]:
    """Whose clips these clients learn from and are scored on."""
    trained = np.concatenate([clips for data in clients for clips in (data.train, data.support)])
    return subject_uses(store, trained.tolist(), np.concatenate([data.test for data in clients]).tolist())


def own_classes(config: RunConfig, clients: Sequence[ClientData]) -> dict[str, list[int]]:
    """Under `train.own_classes`, the classes that each client trains on."""
    return {
        data.client.name: np.unique(data.labels[data.train]).tolist()
        for data in clients
        if config.train.own_classes and not data.client.unseen
    }
