"""`fedgraph.run`: a simulated federation, in this process or shared out among workers."""

from dataclasses import replace
from functools import partial
from typing import Any

import torch

from fedgraph.config import RunConfig, load_config
from fedgraph.config.loading import Settings, is_chosen
from fedgraph.console import log
from fedgraph.distributed.coordinator import RunnerFor, run_coordinator
from fedgraph.distributed.torchrun import TorchrunJob
from fedgraph.distributed.worker import run_torchrun_worker
from fedgraph.distributed.worker_count import useful_workers
from fedgraph.federation.runner import InProcessRunner
from fedgraph.report.callback import ReportCallback
from fedgraph.runs.execution import execute
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.request import PathLike, resolve_request
from fedgraph.runs.summary import RunResult
from fedgraph.tracking.callback import tracking_callbacks
from fedgraph.training.allocator import retained_heap
from fedgraph.training.device import reproducible_torch, resolve_device


def run(
    *,
    config: PathLike | None = None,
    settings: Settings | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    **options: Any,
) -> RunResult:
    """Train a federation and write its run folder, as `fedgraph run` does.

    Under torchrun, call it on every rank. Rank 0 writes and prints, and all return its result.

    Args:
        config: A recipe's name, or a YAML file.
        settings: Config keys, as `{"train.lr": 0.1}` or `["train.lr=0.1"]`.
        out: The run folder. By default, a new one in `runs/`.
        resume: Continue the run in `out`, or else the latest in `runs/` of this method and data set.
        **options: The command's other options: `method`, `dataset`, `data`, `clients_by`, and so on.

    Raises:
        InputError: An option or the data is wrong.
        RunError: Training cannot go on.
    """
    job = TorchrunJob.of_next_run()
    if job is not None and job.rank > 0:
        return run_torchrun_worker(job, partial(load_config, config, settings, **options))
    wanted, folder = resolve_request(config, settings, out, resume, **options)
    if job is not None and options.get("workers") not in (None, job.ranks):
        log.warning("torchrun started %d workers, so --workers %s does not apply.", job.ranks, wanted.workers)
    device, cores = resolve_device(wanted.device), torch.get_num_threads()
    prepared = None
    if job is not None:
        # torchrun has already shared out the cores, through OMP_NUM_THREADS.
        wanted = replace(wanted, workers=job.ranks, threads=wanted.threads or cores)
    elif wanted.threads is None:
        if device.type == "cpu" and not is_chosen("workers", config, settings, **options):
            prepared = Experiment.prepare(wanted, device)
            wanted = replace(wanted, workers=useful_workers(prepared, cores))
        wanted = replace(wanted, threads=max(cores // wanted.workers, 1))
    train = partial(_train, wanted, device, prepared, folder, resume)
    with reproducible_torch(wanted.threads or cores), retained_heap():
        if wanted.workers == 1:
            return train(lambda experiment: InProcessRunner(experiment.host().serve))
        return run_coordinator(wanted, job, train)


def _train(
    wanted: RunConfig,
    device: torch.device,
    prepared: Experiment | None,
    folder: RunFolder | None,
    resume: bool,
    runner_for: RunnerFor,
) -> RunResult:
    """Unless it is `prepared` already, the data is read while the workers start."""
    experiment = prepared or Experiment.prepare(wanted, device)
    config = replace(experiment.config, workers=wanted.workers, threads=wanted.threads)
    experiment = replace(experiment, config=config)
    runner = runner_for(experiment)
    folder = folder or RunFolder.create_default(experiment.config)
    with folder.locked():
        if not resume:
            # Another run may have used the folder while the data was read.
            folder.require_unused()
        _log_start(experiment, folder)
        callbacks = [*tracking_callbacks(experiment.config, folder.path), ReportCallback(folder.path)]
        return execute(experiment, experiment.clients, runner, folder, callbacks)


def _log_start(experiment: Experiment, folder: RunFolder) -> None:
    config, setup = experiment.config, experiment.setup
    parameters = sum(parameter.numel() for parameter in experiment.method.task.template.parameters())
    log.info(
        f"{config.method['name']} on {config.data.dataset}{' (synthetic)' if setup.synthetic else ''}: "
        f"{len(setup.clients)} clients by {config.data.clients_by}, {len(setup.classes)} classes\n"
        f"model: {config.model.name} ({config.model.size}, {parameters:,} parameters)\n"
        f"backend: {setup.backend}\n"
        f"run folder: {folder.path}"
    )
