"""`fedgraph federation serve`: the usual round loop, with real sites as its clients."""

import secrets
import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from fedgraph.config import RunConfig, load_config
from fedgraph.config.loading import Settings
from fedgraph.console import log
from fedgraph.deploy.coordinator.admission import Admission
from fedgraph.deploy.coordinator.dispatcher import Dispatcher
from fedgraph.deploy.coordinator.enrolment import enrol
from fedgraph.deploy.coordinator.resolution import (
    common_dataset,
    coordinator_run,
    enrolment_settings,
    plan_for,
    run_from_profiles,
)
from fedgraph.deploy.coordinator.runner import SitesRunner
from fedgraph.deploy.coordinator.secure_runner import SecureSitesRunner
from fedgraph.deploy.coordinator.sites_file import SitesFile
from fedgraph.deploy.provisioning.folders import CoordinatorSettings
from fedgraph.errors import InputError
from fedgraph.federation.calibration.pooling import calibration_request
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL
from fedgraph.methods.registry import method_class
from fedgraph.report.callback import ReportCallback
from fedgraph.runs.assembly import Run
from fedgraph.runs.configuration import check_config, load_run_config
from fedgraph.runs.differences import differences
from fedgraph.runs.execution import execute
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.summary import RunResult
from fedgraph.runs.warm_start import inherited_values
from fedgraph.tracking.callback import tracking_callbacks
from fedgraph.training.client import Client
from fedgraph.training.device import reproducible_torch

Connect = Callable[[], AbstractContextManager[Dispatcher]]
Load = Callable[..., RunConfig]


def serve(
    federation: CoordinatorSettings,
    connect: Connect,
    on_start: Callable[[Path], None] = lambda path: None,
    *,
    config: str | None = None,
    settings: Settings | None = None,
    out: Path | None = None,
    resume: bool = False,
    **flags: Any,
) -> RunResult:
    """Start or continue a run among the sites that `connect` reaches. The rest is as for `fedgraph.run`.

    Args:
        on_start: Called with the run's folder, once that is known.
    """
    load: Load = partial(load_run_config, config, settings, **flags)
    folder = None if out is None else RunFolder(out.expanduser())
    if resume and folder is None:
        folder = RunFolder.latest_default(_named_for_sites(load()))
    with ExitStack() as stack:
        if resume and folder is not None and folder.started:
            sites_file = SitesFile.read(folder)
            stack.enter_context(folder.locked())
            run = _stored_run(folder, sites_file, load)
            _quorum(federation, len(run.setup.clients))
            dispatcher = stack.enter_context(connect())
        else:
            if folder is not None:
                folder.require_unused()
            if resume:
                log.info("There is no run to resume, so this one starts at round 1.")
            wanted, load = _checked(load)
            quorum = _quorum(federation, len(federation.sites))
            sites_file = SitesFile(secrets.token_hex(8), enrolment_settings(wanted))
            dispatcher = stack.enter_context(connect())
            profiles = enrol(dispatcher, federation.sites, sites_file.terms, quorum, sites_file.run, wanted)
            sites_file.members = {site: each.member for site, each in profiles.items() if each.member}
            sites_file.bodies = {site: each.bodies for site, each in profiles.items() if each.bodies}
            run = run_from_profiles(load(dataset=common_dataset(profiles)), profiles, federation.classes)
            folder = folder or RunFolder.create_default(_named_for_sites(wanted))
            stack.enter_context(folder.locked())
            folder.require_unused()
            sites_file.write(folder)
        stack.enter_context(reproducible_torch(run.config.threads or torch.get_num_threads()))
        on_start(folder.path)
        return _train(folder, sites_file, run, dispatcher, federation)


def _train(
    folder: RunFolder,
    sites_file: SitesFile,
    run: Run,
    dispatcher: Dispatcher,
    federation: CoordinatorSettings,
) -> RunResult:
    config, setup, method = run.config, run.setup, run.method
    quorum = _quorum(federation, len(setup.clients))
    dispatcher.members = {client.name for client in setup.clients}
    synthetic = " (synthetic data)" if setup.synthetic else ""
    log.info(
        f"{config.method['name']} at {len(setup.clients)} sites{synthetic}, with a quorum of {quorum}\n"
        f"classes: {', '.join(setup.classes)}\nrun folder: {folder.path}"
    )
    plans = partial(plan_for, run, sites_file.run, sites_file.terms, sites_file.members)
    runner_class = SecureSitesRunner if config.privacy.secure_aggregation else SitesRunner
    runner = runner_class(dispatcher, config, method, setup.clients, plans, quorum, folder.path)

    def take_in(client: Client) -> None:
        runner.add(client, _quorum(federation, len(setup.clients)))

    admission = Admission(run, folder, sites_file, dispatcher, take_in)
    callbacks = [admission, *tracking_callbacks(config, folder.path), ReportCallback(folder.path)]
    result = execute(run, setup.clients, runner, folder, callbacks)

    last, final_digest = SavedRun(folder.path).checkpoint, result.summary["model_digest"]
    assert last is not None
    if waiting := [
        client.name for client in setup.clients if sites_file.finished.get(client.name) != final_digest
    ]:
        state, calibration = last.server_state(), None
        if config.federation.calibrate:
            calibration = calibration_request(last.calibration(GENERAL_MODEL), method.general_model(state))
        finished = runner.finish(waiting, state, last.client_state, calibration)
        sites_file.finished |= dict.fromkeys(finished, final_digest)
        sites_file.write(folder)
    if absent := [site for site in waiting if sites_file.finished.get(site) != final_digest]:
        log.warning(
            "%s missed the end. To hand over the final model, serve again with --resume --out %s",
            ", ".join(f"'{site}'" for site in absent),
            shlex.quote(str(folder.path)),
        )
    return result


def _checked(load: Load) -> tuple[RunConfig, Load]:
    """Refuse what can be refused before any site is asked. The new `load` inherits from `init_from`."""
    try:
        wanted = load(required=("method",))
    except InputError:
        # Any other fault is raised again here. That of a missing method would suggest `fedgraph run`.
        load()
        raise InputError(
            "No method was chosen. Try: fedgraph federation serve FOLDER --method apfl"
        ) from None
    if wanted.model.init_from is not None:
        load = partial(load, base=inherited_values(wanted.model.init_from))
    if method_class(wanted.method["name"]).pools_data:
        raise InputError(
            f"{wanted.method['name']} pools all clips, and sites keep theirs. Use `fedgraph run` for it."
        )
    if wanted.data.path is not None or wanted.workers != 1:
        raise InputError("data.path and workers do not apply: each site names its own data. Leave them out.")
    if wanted.privacy.noise_from_seed:
        raise InputError("Real sites draw their noise from a secret key. Leave out privacy.noise_from_seed.")
    check_config(wanted)
    return wanted, load


def _stored_run(folder: RunFolder, sites_file: SitesFile, load: Load) -> Run:
    stored = folder.config_to_run()
    asked = enrolment_settings(load(base=stored | {"data": sites_file.terms.data}))
    if changes := differences(sites_file.terms.data, asked.data):
        raise InputError(
            f"The data settings differ from those of {folder.path}:\n{changes}\n"
            "Resume without those changes, or start a new run with another --out."
        )
    config = replace(load(base=stored), data=load_config(base=stored).data)
    setup = folder.setup()
    return coordinator_run(config, setup, setup.backend, {})


def _quorum(federation: CoordinatorSettings, sites: int) -> int:
    if federation.quorum is not None and federation.quorum > sites:
        raise InputError(f"A quorum of {federation.quorum} cannot be had from {sites} sites. Lower --quorum.")
    return federation.quorum or sites // 2 + 1


def _named_for_sites(config: RunConfig) -> RunConfig:
    """Default folders are `runs/METHOD-sites`, since only the sites know their data set."""
    return replace(config, data=replace(config.data, dataset="sites"))
