"""The clips of a data set as a PyG `Dataset`, for training loops other than fedgraph's."""

import os
from collections.abc import Callable
from copy import copy
from dataclasses import asdict
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data, Dataset

from fedgraph.config.loading import Settings, load_config
from fedgraph.data.arrays import Indices
from fedgraph.data.federated import load_federated_data
from fedgraph.data.graph import SkeletonGraph
from fedgraph.data.graph_clip import GraphClip
from fedgraph.data.transforms.persons import with_persons
from fedgraph.errors import InputError, unknown_name
from fedgraph.skeleton import Layout

Transform = Callable[[Data], Any]


class SkeletonDataset(Dataset):
    """The training or test clips of a data set, split and shared among clients as in a run.

    Each item is a `SkeletonGraph` with the clip's own frames, axes and units. Its missing joints are filled
    in and marked in `missing`. Clips are read from the memory-mapped clip store when they are asked for.

    Args:
        dataset: A name that `--dataset` takes. It may be left to `config`.
        path: The data set's folder or zip.
        split: `train` or `test`.
        client: One of `clients`, or None for the clips of them all.
        transform: Applied to each graph when it is read.
        protocol: What `--split` takes, such as `xsub` or `random`.
        layout, clients_by, clients, seed: As the flags of `fedgraph run`.
        config: A recipe's name or a YAML file, such as a run's `config.yaml`.
        settings: Config keys, as in `{"data.folds": 5}`.

    Attributes:
        classes: The name of each class index.
        layout: The skeleton.
        clients: The names of all clients. Those without training clips come last.
        num_persons: The number of persons in every clip. Absent ones are zeros.
        preprocess: The `preprocess` settings that a run would use, for `fedgraph.transforms.Preprocess`.
        synthetic: Whether the clips are generated.
    """

    def __init__(
        self,
        dataset: str | None = None,
        path: str | os.PathLike[str] | None = None,
        split: str = "train",
        client: str | None = None,
        transform: Transform | None = None,
        *,
        protocol: str | None = None,
        layout: str | os.PathLike[str] | None = None,
        clients_by: str | None = None,
        clients: int | None = None,
        seed: int | None = None,
        config: str | os.PathLike[str] | None = None,
        settings: Settings | None = None,
    ) -> None:
        super().__init__(transform=transform)
        _check_split(split)
        if dataset is None and config is None:
            raise InputError("Name a data set, as in `SkeletonDataset('demo')`, or pass a `config`.")
        flags: dict[str, Any] = {"layout": layout, "clients_by": clients_by, "clients": clients, "seed": seed}
        run = load_config(config, settings, dataset=dataset, data=path, split=protocol, **flags)
        if run.federation.unseen or run.federation.support_fraction:
            raise InputError(
                "SkeletonDataset does not set clips aside for federation.unseen or support_fraction. Pass "
                "settings={'federation.unseen': [], 'federation.support_fraction': 0}, and leave out those "
                "clients yourself."
            )
        data = load_federated_data(run.data, run.seed)
        self.classes: list[str] = data.classes
        self.layout: Layout = data.layout
        self.synthetic: bool = data.synthetic
        self.preprocess: dict[str, Any] = asdict(run.preprocess.resolved(data.preprocess_defaults))
        self.num_persons: int = self.preprocess["persons"]
        self.clients: list[str] = [each.name for each in data.clients]
        self._store, self._splits = data.store, data.clients
        self._clips = self._clips_of(split, client)

    def select(self, split: str, client: str | None = None, transform: Transform | None = None) -> Self:
        """Other clips of the same data set, with a transform of their own. Nothing is read again."""
        _check_split(split)
        selected = copy(self)
        selected._clips, selected._indices = self._clips_of(split, client), None
        selected.transform = transform
        return selected

    def len(self) -> int:
        return len(self._clips)

    def get(self, idx: int) -> SkeletonGraph:
        index = int(self._clips[idx])
        clip = GraphClip(with_persons(self._store.clip(index), self.num_persons), self.layout)
        return clip.graph(int(self._store.labels[index]))

    @property
    def num_classes(self) -> int:
        """The data set's number of classes, even if these clips lack some."""
        return len(self.classes)

    @property
    def labels(self) -> Tensor:
        """Each clip's class index, without reading the clips."""
        return torch.from_numpy(self._store.labels[self._chosen()])

    @property
    def subjects(self) -> list[str]:
        """Each clip's subject. It is empty where the data set names none."""
        return self._store.subjects[self._chosen()].tolist()

    @property
    def sources(self) -> list[str]:
        """The file that each clip came from."""
        return [self._store.sources[index] for index in self._chosen()]

    def _chosen(self) -> Indices:
        """The clips that are left after slicing or shuffling, as indices into the store."""
        return self._clips[list(self.indices())]

    def _clips_of(self, split: str, client: str | None) -> Indices:
        if not isinstance(client, str | None):
            raise InputError(
                f"`client` is a name, such as '{self.clients[0]}', not {client!r}. See `clients`."
            )
        if client is not None and client not in self.clients:
            raise unknown_name("client", client, self.clients)
        chosen = [each for each in self._splits if client in (None, each.name)]
        return np.sort(np.concatenate([each.train if split == "train" else each.test for each in chosen]))


def _check_split(split: str) -> None:
    if split not in ("train", "test"):
        raise InputError(
            f"`split` is 'train' or 'test', not {split!r}. What `--split` takes goes in `protocol`. To score "
            "validation subjects as the test clips, pass settings={'data.validation': True}."
        )
