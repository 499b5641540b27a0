"""From the sites' profiles to one run. Given the same clips, a simulation resolves to the same."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from fedgraph.config import RunConfig
from fedgraph.config.data import DataConfig
from fedgraph.data.formats.common.files import fold
from fedgraph.data.partition.clients import ClientSplit, natural_order
from fedgraph.deploy.protocol import Plan, Profile, Terms
from fedgraph.errors import InputError, unknown_name
from fedgraph.federation.method import Method
from fedgraph.federation.payload import digest
from fedgraph.methods.fedbn import FedBN
from fedgraph.models.registry import model_class
from fedgraph.runs.assembly import build_method, build_task, resolve_recipe
from fedgraph.runs.experiment import divide_clips
from fedgraph.runs.setup import Setup
from fedgraph.runs.warm_start import pretrained_weights
from fedgraph.skeleton import Layout
from fedgraph.training.task import Client

#: Which clips a site holds is for that site to say.
SITES_OWN_KEYS = ("dataset", "path", "layout", "clients_by", "clients")


def terms_of(config: RunConfig) -> Terms:
    defaults = asdict(DataConfig())
    data = {key: value for key, value in asdict(config.data).items() if value != defaults[key]}
    return Terms(config.seed, {key: data[key] for key in data if key not in SITES_OWN_KEYS}, config.backend)


def common_dataset(profiles: Mapping[str, Profile]) -> str:
    """The data set whose default recipe applies."""
    names = {profile.dataset for profile in profiles.values()}
    return names.pop() if len(names) == 1 else "folder"


@dataclass(frozen=True)
class Agreement:
    """What `Experiment` is to a simulation, with no data."""

    config: RunConfig
    setup: Setup
    method: Method

    @classmethod
    def reach(cls, config: RunConfig, profiles: Mapping[str, Profile]) -> Self:
        splits = sorted({profile.split for profile in profiles.values()})
        data = replace(
            config.data,
            dataset=common_dataset(profiles),
            layout=None,
            clients_by="site",
            clients=None,
            # One site's random split is enough to flatter the whole.
            split="random" if "random" in splits else " and ".join(splits),
            validation=any(profile.validation for profile in profiles.values()),
        )
        config = replace(
            config, data=data, preprocess=config.preprocess.resolved(_preprocess(config, profiles))
        )
        setup = Setup(
            layout=Layout.from_dict(next(iter(profiles.values())).layout),
            classes=union_of_classes(profile.classes for profile in profiles.values()),
            clients=_clients(config, profiles),
            synthetic=any(profile.synthetic for profile in profiles.values()),
            fingerprints={},
            backend=" and ".join(sorted({profile.backend for profile in profiles.values()})),
            fallback_reason=None,
            scored_with="",
            unseen_scored_with="",
            shared_subjects=any(profile.shared_subjects for profile in profiles.values()),
        )
        return cls.of(config, setup)

    @classmethod
    def of(cls, config: RunConfig, setup: Setup) -> Self:
        """The agreement on `config` among the sites of `setup`, which may be a stored one."""
        source = config.model.init_from
        model = replace(config.model, init_from=source and str(Path(source).expanduser().absolute()))
        config = replace(config, model=model)
        # The coordinator runs no model, so it needs no kernel.
        task = build_task(config, setup.layout, len(setup.classes), "reference")
        config = resolve_recipe(config, task, sum(not client.unseen for client in setup.clients))
        pretrained = pretrained_weights(config.model, task, setup.classes)
        method = build_method(config, replace(task, train=config.train, pretrained=pretrained))
        if isinstance(method, FedBN) and (unseen := [each.name for each in setup.clients if each.unseen]):
            raise InputError(
                f"To score '{unseen[0]}', which does not train, {config.method['name']} would collect the "
                "other sites' batch norm layers. Let every site train, or choose another method."
            )
        setup = replace(
            setup,
            fingerprints={"initial model": digest(pretrained)} if pretrained else {},
            scored_with=method.scored_with,
            unseen_scored_with=method.unseen_scored_with,
        )
        return cls(config, setup, method)

    def plan(self, run: str, terms: Terms, client: Client) -> Plan:
        model = replace(self.config.model, init_from=None, init_client=None)
        return Plan(
            run=run,
            terms=asdict(terms),
            config=asdict(replace(self.config, model=model)),
            layout=self.setup.layout.to_dict(),
            classes=self.setup.classes,
            client=asdict(client),
            pretrained=self.setup.fingerprints.get("initial model"),
        )


def union_of_classes(lists: Iterable[list[str]]) -> list[str]:
    """Equal lists keep their order. Otherwise names are matched and sorted as in one `clips.csv`."""
    first, *others = lists
    if all(other == first for other in others):
        return first
    spellings: dict[str, str] = {}
    for classes in (first, *others):
        for name in classes:
            spellings.setdefault(fold(name), name)
    return [spellings[key] for key in sorted(spellings, key=natural_order)]


def _clients(config: RunConfig, profiles: Mapping[str, Profile]) -> list[Client]:
    for name in config.federation.unseen:
        if name not in profiles:
            raise unknown_name("site in federation.unseen", name, profiles)
    order = sorted(profiles, key=lambda site: (not profiles[site].train_clips, natural_order(site)))
    splits = [
        ClientSplit(site, np.arange(profiles[site].train_clips), np.arange(profiles[site].test_clips))
        for site in order
    ]
    clients = [divide_clips(config, split, index)[0] for index, split in enumerate(splits)]
    if all(client.unseen for client in clients):
        raise InputError("No site has training clips. Leave at least one out of federation.unseen.")
    return clients


def _preprocess(config: RunConfig, profiles: Mapping[str, Profile]) -> dict[str, Any]:
    defaults: dict[str, Any] = {"frames": model_class(config.model.name).default_frames(config.model.size)}
    for key, chosen in asdict(config.preprocess).items():
        wishes = {site: each.preprocess[key] for site, each in profiles.items() if key in each.preprocess}
        if chosen is not None or not wishes:
            continue
        # There is room for every site's persons, and one site in 2D flattens all.
        if key not in ("persons", "flat") and len(set(wishes.values())) > 1:
            listed = ", ".join(f"{value} at '{site}'" for site, value in wishes.items())
            raise InputError(
                f"The sites' data sets differ in their default preprocess.{key}: {listed}. "
                f"Choose one with --set preprocess.{key}=VALUE."
            )
        defaults[key] = max(wishes.values())
    return defaults
