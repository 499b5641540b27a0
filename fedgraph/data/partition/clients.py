"""Divides the clips among clients."""

import re
from dataclasses import dataclass

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Indices, Mask, Names
from fedgraph.data.store.reader import ClipStore
from fedgraph.errors import InputError

SYNTHETIC_PARTITIONS = ("iid", "dirichlet")
DEFAULT_CLIENTS = 10


@dataclass(frozen=True)
class ClientSplit:
    """A client's clips, as indices into the store. An unseen client has an empty `train`."""

    name: str
    train: Indices
    test: Indices


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts `site2` before `site10`."""
    parts = re.split(r"([0-9]+)", name)
    return [(int(part) if position % 2 else 0, part) for position, part in enumerate(parts)]


def make_clients(
    store: ClipStore, train: Mask, test: Mask, config: DataConfig, rng: np.random.Generator
) -> list[ClientSplit]:
    """The clients that train, in order of name, and then the unseen ones."""
    if config.clients_by in SYNTHETIC_PARTITIONS:
        return _synthetic_clients(store.labels, np.flatnonzero(train), np.flatnonzero(test), config, rng)
    names, owners = np.unique(_client_names(store, str(config.clients_by)), return_inverse=True)
    groups = np.split(np.argsort(owners, kind="stable"), np.bincount(owners).cumsum()[:-1])
    clients = [
        ClientSplit(str(name), clips[train[clips]], clips[test[clips]])
        for name, clips in zip(names, groups, strict=True)
        if (train[clips] | test[clips]).any()
    ]
    clients.sort(key=lambda client: (not len(client.train), natural_order(client.name)))
    if config.clients not in (None, len(clients)):
        raise InputError(
            f"--clients {config.clients} cannot be met: clients by {config.clients_by} makes {len(clients)}. "
            "Leave it out, or add --clients-by iid or dirichlet."
        )
    return clients


def _client_names(store: ClipStore, clients_by: str) -> Names:
    tags = clients_by.split("-")
    for tag in tags:
        if not store.has(tag):
            possible = [name for name in ("site", "theme", "subject", "setup", "camera") if store.has(name)]
            raise InputError(
                f"--clients-by {clients_by} needs each clip's {tag}, and this data has no {tag} ids for "
                f"{(store.tag(tag) == '').sum()} of its {len(store)} clips. "
                f"Choose from: {', '.join([*possible, *SYNTHETIC_PARTITIONS])}."
            )
    return np.array(["-".join(values) for values in zip(*map(store.tag, tags), strict=True)])


def _synthetic_clients(
    labels: Indices, train: Indices, test: Indices, config: DataConfig, rng: np.random.Generator
) -> list[ClientSplit]:
    """Synthetic clients. Each one's test clips follow the label proportions of its training clips."""
    count = config.clients or DEFAULT_CLIENTS
    if count > len(train):
        raise InputError(f"{count} clients cannot share {len(train)} training clips. Lower --clients.")
    if config.clients_by == "iid":
        trainers = rng.permutation(len(train)) % count
    else:
        trainers = _dirichlet(labels[train], count, config.dirichlet_alpha, rng)

    testers = np.empty(len(test), dtype=np.int64)
    for label in np.unique(labels[test]):
        held = np.bincount(trainers[labels[train] == label], minlength=count)
        clips = labels[test] == label
        testers[clips] = _apportion(int(clips.sum()), held if held.any() else np.ones(count), rng)
    return [ClientSplit(f"client{i}", train[trainers == i], test[testers == i]) for i in range(count)]


def _dirichlet(labels: Indices, count: int, alpha: float, rng: np.random.Generator) -> Indices:
    """Share each class out in proportions drawn from Dir(α) (Yurochkin et al., ICML 2019)."""
    owners = np.empty(len(labels), dtype=np.int64)
    for label in np.unique(labels):
        clips = labels == label
        owners[clips] = _apportion(int(clips.sum()), rng.dirichlet(np.full(count, alpha)), rng)
    # A client that drew nothing takes a clip from the largest.
    for empty in np.setdiff1d(np.arange(count), owners):
        owners[rng.choice(np.flatnonzero(owners == np.bincount(owners).argmax()))] = empty
    return owners


def _apportion(total: int, weights: np.ndarray, rng: np.random.Generator) -> Indices:
    """`total` shuffled owners, each within one of its exact share."""
    marks = (np.arange(total) + rng.random()) / total
    bounds = np.cumsum(weights) / np.sum(weights)
    return rng.permutation(np.searchsorted(bounds[:-1], marks, side="right"))
