"""A site's own clips: which they are, how they are split, and how they are numbered in a run."""

import copy
import hashlib
from dataclasses import asdict, dataclass, replace
from typing import Any, Self

import numpy as np

from fedgraph.config import RunConfig, load_config
from fedgraph.console import log
from fedgraph.data.checks.bodies import Bodies
from fedgraph.data.federated import FederatedData, load_federated_data
from fedgraph.data.formats.common.files import fold
from fedgraph.data.partition.clients import ClientSplit
from fedgraph.deploy.coordinator.enrolment import layout_difference
from fedgraph.deploy.protocol import EnrolmentSettings, Plan, Profile
from fedgraph.errors import InputError, unknown_name
from fedgraph.runs.clients import ClientClips, client_data, divide_clips
from fedgraph.skeleton import Layout
from fedgraph.training.client import Client, ClientData


@dataclass(frozen=True)
class LocalData:
    """The loaded data, and this site's training and test clips in it."""

    data: FederatedData
    split: ClientSplit

    @classmethod
    def load(cls, site: str, own: dict[str, Any], settings: EnrolmentSettings) -> Self:
        """Load and split the clips that are named by `own`, the site's `data.*` keys.

        If the data has a client of the site's name, as in a trial, the site takes that client's clips.
        Otherwise it takes all.
        """
        config = load_config(base={"data": settings.data | own}).data
        data = load_federated_data(config, settings.seed)
        by_client = {split.name: split for split in data.clients}
        if site in by_client and ("clients_by" in own or data.config.clients_by in ("site", "theme")):
            if len(by_client) > 1:
                log.info(
                    "The data has %d clients, and this site takes the one called '%s'.", len(by_client), site
                )
            return cls(data, by_client[site])
        if "clients_by" in own:
            raise unknown_name(f"client by {config.clients_by}", site, by_client)
        if data.config.clients_by in ("site", "theme") and len(by_client) > 1:
            log.warning(
                "The data has the clients %s. All count as this site, '%s'.", ", ".join(by_client), site
            )
        train = np.sort(np.concatenate([split.train for split in data.clients]))
        test = np.sort(np.concatenate([split.test for split in data.clients]))
        whole = replace(data.config, clients_by="iid", clients=1)
        return cls(replace(data, config=whole), ClientSplit(site, train, test))

    @property
    def fingerprints(self) -> dict[str, str]:
        clips = repr((self.split.train.tolist(), self.split.test.tolist()))
        return {"clips": self.data.store.fingerprint, "split": hashlib.sha256(clips.encode()).hexdigest()}

    @property
    def bodies(self) -> Bodies | None:
        return self.data.bodies(self.split.train if len(self.split.train) else self.split.test)

    def profile(self, backend: str) -> Profile:
        config, bodies = self.data.config, self.bodies
        return Profile(
            dataset=config.dataset,
            synthetic=self.data.synthetic,
            layout=self.data.layout.to_dict(),
            classes=self.data.classes,
            split=str(config.split),
            validation=config.validation,
            shared_subjects=self.data.shared_subjects,
            train_clips=len(self.split.train),
            test_clips=len(self.split.test),
            preprocess=self.data.preprocess_defaults,
            backend=backend,
            bodies=asdict(bodies.rounded()) if bodies else None,
        )

    def client_data(self, config: RunConfig, plan: Plan) -> ClientData:
        """The clips, labelled with the run's classes, if they are still what the site enrolled with."""
        planned, classes = Client(**plan.client), [fold(name) for name in plan.classes]
        if planned.name != self.split.name:
            raise InputError(
                f"The coordinator knows this site's key as '{planned.name}', but site.yaml says "
                f"'{self.split.name}'. Correct that name, or ask the coordinator to check its keys folder."
            )
        unknown = [name for name in self.data.classes if fold(name) not in classes]
        if config.privacy.differential:
            # The plan has no counts, and a refusal would tell the coordinator of a class.
            clips, changes = self._clips_without(unknown, config, planned.index), []
        else:
            clips = divide_clips(config, self.split, planned.index)
            changes = [f"has the new class '{name}'" for name in unknown]
            changes += [
                f"has {count} {key.replace('_', ' ')}, not {plan.client[key]}"
                for key in ("train_clips", "test_clips")
                if (count := getattr(clips.client, key)) != plan.client[key]
            ]
        if difference := layout_difference(self.data.layout, Layout.from_dict(plan.layout)):
            changes.append(difference)
        if changes:
            raise InputError(
                f"This site's data is not what it began the run with: it {changes[0]}. "
                "Join with the same data and options as before."
            )
        numbers = [0 if name in unknown else classes.index(fold(name)) for name in self.data.classes]
        store = copy.copy(self.data.store)
        store.classes, store.labels = plan.classes, np.array(numbers, dtype=np.int64)[store.labels]
        return client_data(config, store, [clips])[0]

    def _clips_without(self, classes: list[str], config: RunConfig, index: int) -> ClientClips:
        dropped = np.isin(self.data.store.labels, [self.data.classes.index(name) for name in classes])
        train, test = (clips[~dropped[clips]] for clips in (self.split.train, self.split.test))
        if count := len(self.split.train) + len(self.split.test) - len(train) - len(test):
            log.warning(
                "%d clips of this site are left out, since the run's classes do not include %s. The "
                "coordinator is not told, and lists the classes in its coordinator.yaml.",
                count,
                ", ".join(f"'{name}'" for name in classes),
            )
        clips = divide_clips(config, ClientSplit(self.split.name, train, test), index)
        if self.split.name in config.federation.unseen:
            return clips
        # With no training clips a site still answers, with noise alone, and must not train on a support set.
        client = replace(clips.client, test_clips=len(test))
        return ClientClips(client, clips.train, np.sort(test), test[:0])
