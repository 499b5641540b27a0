"""Loads a data set, splits it and forms its clients."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from fedgraph.config.data import PREPROCESS_DEFAULTS, DataConfig
from fedgraph.console import log
from fedgraph.data.arrays import Indices
from fedgraph.data.checks.bodies import Bodies, evenly_spaced
from fedgraph.data.checks.duplicates import across_split, check_duplicates
from fedgraph.data.checks.split import check_clients, check_split
from fedgraph.data.datasets import get_dataset
from fedgraph.data.notices import Notice, log_notices
from fedgraph.data.partition.clients import DEFAULT_CLIENTS, SYNTHETIC_PARTITIONS, ClientSplit, make_clients
from fedgraph.data.partition.splits import resolve_split, split_clips
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.training_windows import default_window
from fedgraph.data.transforms.joint_matching import missing_joints
from fedgraph.skeleton import Layout

_SKIPPED_SHOWN = 5
_CLIPS_MEASURED = 200


@dataclass(frozen=True)
class FederatedData:
    """A data set, split and shared out.

    Attributes:
        config: The configuration, with the data set's defaults filled in.
        persons: How many persons a model sees by default.
        preprocess_defaults: A value for each `PreprocessConfig` key that starts as None, except `frames`.
        duplicates: The scored clips that are identical to a training clip, as indices into the store.
        notices: Every warning about the data, its split and its clients.
    """

    config: DataConfig
    store: ClipStore
    clients: list[ClientSplit]
    synthetic: bool
    persons: int
    preprocess_defaults: dict[str, Any]
    duplicates: Indices
    notices: list[Notice]

    @property
    def layout(self) -> Layout:
        return self.store.layout

    @property
    def classes(self) -> list[str]:
        return self.store.classes

    @property
    def shared_subjects(self) -> bool:
        """Whether a named subject is in both the training and the held-out clips."""
        subjects = self.store.subjects
        trained = {name for client in self.clients for name in subjects[client.train] if name}
        return any(name in trained for client in self.clients for name in subjects[client.test])

    def bodies(self, clips: Indices | None = None) -> Bodies | None:
        """The typical body of some clips, by default the training clips. `predict` compares clips with it."""
        clips = np.concatenate([client.train for client in self.clients]) if clips is None else clips
        return Bodies.measure(
            map(self.store.clip, evenly_spaced(clips.tolist(), _CLIPS_MEASURED)), self.layout
        )

    def narrowed(self, layout: Layout) -> Self:
        """With only the joints of `layout`, matched by name, if the clips have them all."""
        if missing_joints(self.layout, layout):
            return self
        if layout.num_joints < self.layout.num_joints:
            log.info(
                "Using the %d joints of '%s' out of '%s'.", layout.num_joints, layout.name, self.layout.name
            )
        return replace(self, store=self.store.with_layout(layout))


def load_federated_data(config: DataConfig, seed: int) -> FederatedData:
    """Read the data set, hold out its test clips and form its clients."""
    dataset = get_dataset(config.dataset)
    config.check_labels()
    path = dataset.locate(config)
    config = replace(config, path=None if path is None else str(path))
    store = dataset.open(config)
    notices = [*store.notices, *_skipped(store), *dataset.check(store, config)]
    log_notices(notices)

    config.split = resolve_split(store, dataset, config.split)
    config.clients_by = config.clients_by or dataset.default_clients_by(store, config.split)
    if config.clients_by in SYNTHETIC_PARTITIONS:
        config.clients = config.clients or DEFAULT_CLIENTS
    # Two streams, so that the test clips do not depend on how clients are formed.
    split_rng, client_rng = np.random.default_rng(config.split_seed(seed)).spawn(2)
    train, test = split_clips(store, dataset, config, split_rng)
    clients = make_clients(store, train, test, config, client_rng)

    of_split = [*check_split(store, train, test, config.split), *check_duplicates(store, train, test)]
    if config.clients_by in ("site", "theme"):
        of_split += check_clients(store, clients)
    log_notices(of_split)

    persons = dataset.persons(store)
    defaults = {**PREPROCESS_DEFAULTS, "persons": persons, **dataset.preprocess_defaults(store)}
    if config.background:
        defaults["window"] = default_window(store, train)
    duplicates, notices = across_split(store, train, test), notices + of_split
    return FederatedData(config, store, clients, dataset.synthetic, persons, defaults, duplicates, notices)


def _skipped(store: ClipStore) -> Iterator[Notice]:
    if store.skipped:
        lines = [f"Skipped {len(store.skipped)} of {len(store) + len(store.skipped)} clips:"]
        lines += [f"{clip.path}: {clip.reason}" for clip in store.skipped[:_SKIPPED_SHOWN]]
        if len(store.skipped) > _SKIPPED_SHOWN:
            lines.append("... `fedgraph data info` lists them all.")
        yield Notice("skipped", "\n  ".join(lines), store.skipped[0].path)
