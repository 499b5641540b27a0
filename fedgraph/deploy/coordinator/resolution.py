"""Builds the coordinator's run from the sites' profiles. A simulation of the same clips builds the same."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

import numpy as np

from fedgraph.config import RunConfig
from fedgraph.config.data import DataConfig
from fedgraph.console import log
from fedgraph.data.checks.bodies import Bodies, check_sites
from fedgraph.data.formats.common.files import fold
from fedgraph.data.notices import log_notices
from fedgraph.data.partition.clients import ClientSplit, natural_order
from fedgraph.deploy.protocol import SITES_OWN_KEYS, EnrolmentSettings, Plan, Profile
from fedgraph.errors import InputError
from fedgraph.privacy.coverage import check_privacy, resolve_privacy
from fedgraph.runs.assembly import Backend, Run, assemble
from fedgraph.runs.clients import divide_all_clips
from fedgraph.runs.configuration import resolve_config
from fedgraph.runs.setup import DataDescription
from fedgraph.skeleton import Layout
from fedgraph.training.client import Client


def enrolment_settings(config: RunConfig) -> EnrolmentSettings:
    defaults = asdict(DataConfig())
    data = {key: value for key, value in asdict(config.data).items() if value != defaults[key]}
    return EnrolmentSettings(
        config.seed, {key: data[key] for key in data if key not in SITES_OWN_KEYS}, config.backend
    )


def common_dataset(profiles: Mapping[str, Profile]) -> str:
    """The data set whose default recipe applies."""
    names = {profile.dataset for profile in profiles.values()}
    return names.pop() if len(names) == 1 else "folder"


def run_from_profiles(config: RunConfig, profiles: Mapping[str, Profile], listed_classes: list[str]) -> Run:
    """A new run among the sites that enrolled. `listed_classes` are those of `coordinator.yaml`."""
    config = _with_contributors_asked_for(config, profiles)
    splits = sorted({profile.split for profile in profiles.values()})
    data = replace(
        config.data,
        dataset=common_dataset(profiles),
        layout=None,
        clients_by="site",
        clients=None,
        # One site's random split is enough to inflate the overall accuracy.
        split="random" if "random" in splits else " and ".join(splits),
        validation=any(profile.validation for profile in profiles.values()),
    )
    layout = Layout.from_dict(next(iter(profiles.values())).layout)
    bodies = {site: Bodies(**profile.bodies) for site, profile in profiles.items() if profile.bodies}
    notices = [notice for _, notice in check_sites(bodies, dict.fromkeys(bodies, layout.up))]
    log_notices(notices)
    description = DataDescription(
        layout=layout,
        classes=_classes(config, profiles, listed_classes),
        clients=_clients(config, profiles),
        synthetic=any(profile.synthetic for profile in profiles.values()),
        shared_subjects=any(profile.shared_subjects for profile in profiles.values()),
        real_sites=True,
        counts_withheld=config.privacy.differential,
    )
    backend = " and ".join(sorted({profile.backend for profile in profiles.values()}))
    return coordinator_run(replace(config, data=data), description, backend, _preprocess(config, profiles))


def coordinator_run(
    config: RunConfig, data: DataDescription, backend: str, preprocess_defaults: Mapping[str, Any]
) -> Run:
    """The run among the sites that `data` describes, if real sites can carry it out."""
    run = assemble(resolve_config(config, data.clients, preprocess_defaults), data, Backend(backend))
    unseen = [client.name for client in data.clients if client.unseen]
    if unseen and run.method.collects_personal_tensors:
        raise InputError(
            f"To score '{unseen[0]}', which does not train, {config.method['name']} would collect the "
            "other sites' batch norm layers. Let every site train, or choose another method."
        )
    return run


def plan_for(
    run: Run, run_id: str, settings: EnrolmentSettings, members: dict[str, Any], client: Client
) -> Plan:
    """What one site is told of the run."""
    model = replace(run.config.model, init_from=None, init_client=None)
    return Plan(
        run=run_id,
        terms=asdict(settings),
        config=asdict(replace(run.config, model=model, tracking=[])),
        layout=run.setup.layout.to_dict(),
        classes=run.setup.classes,
        client=asdict(client),
        pretrained=run.setup.fingerprints.get("initial model"),
        members=members,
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


def _classes(config: RunConfig, profiles: Mapping[str, Profile], listed: list[str]) -> list[str]:
    if config.privacy.differential and listed:
        if len({fold(name) for name in listed}) < max(len(listed), 2):
            raise InputError("`classes` in coordinator.yaml needs two or more names, each once. Correct it.")
        return listed
    if not all(profile.classes for profile in profiles.values()):
        raise InputError(
            "Under differential privacy, sites do not tell their classes, since a class may be one person's. "
            "List them in coordinator.yaml, as in `classes: [sit, wave]`, and serve again: the sites are "
            "still waiting."
        )
    return union_of_classes(profile.classes for profile in profiles.values())


def _with_contributors_asked_for(config: RunConfig, profiles: Mapping[str, Profile]) -> RunConfig:
    site = max(profiles, key=lambda name: profiles[name].min_contributors)
    least, privacy = profiles[site].min_contributors, config.privacy
    if least <= (privacy.min_contributors or 0):
        return config
    log.info("'%s' asks for at least %d contributors, so privacy.min_contributors applies.", site, least)
    if privacy.min_contributors is None and privacy.enabled:
        # What a site asks for never lowers the run's own default.
        least = max(least, resolve_privacy(config, _clients(config, profiles)).min_contributors or 0)
    config = replace(config, privacy=replace(privacy, min_contributors=least))
    check_privacy(config)
    return config


def _clients(config: RunConfig, profiles: Mapping[str, Profile]) -> list[Client]:
    order = sorted(profiles, key=lambda site: (not profiles[site].train_clips, natural_order(site)))
    splits = [
        ClientSplit(site, np.arange(profiles[site].train_clips), np.arange(profiles[site].test_clips))
        for site in order
    ]
    return [clips.client for clips in divide_all_clips(config, splits, "site")]


def _preprocess(config: RunConfig, profiles: Mapping[str, Profile]) -> dict[str, Any]:
    defaults: dict[str, Any] = {}
    for key, chosen in asdict(config.preprocess).items():
        by_site = {site: each.preprocess[key] for site, each in profiles.items() if key in each.preprocess}
        if chosen is not None or not by_site:
            continue
        # For these the maximum suits all: the most persons, 2D if any site is 2D, and the longest window.
        if key not in ("persons", "flat", "window") and len(set(by_site.values())) > 1:
            listed = ", ".join(f"{value} at '{site}'" for site, value in by_site.items())
            raise InputError(
                f"The sites' data sets differ in their default preprocess.{key}: {listed}. "
                f"Choose one with --set preprocess.{key}=VALUE."
            )
        defaults[key] = max(by_site.values())
    return defaults
