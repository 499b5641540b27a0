"""`fedgraph.run`: a simulated federation on this machine."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import torch

from fedgraph.config.loading import Settings
from fedgraph.console import log
from fedgraph.federation.runner import InProcessRunner
from fedgraph.runs.assembly import resolve_device
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.request import PathLike, understand
from fedgraph.runs.rounds import conduct
from fedgraph.runs.summary import RunResult


def run(
    *,
    config: PathLike | None = None,
    settings: Settings | None = None,
    out: PathLike | None = None,
    resume: bool = False,
    **options: Any,
) -> RunResult:
    """Train a federation and write its run folder, as `fedgraph run` does.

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
    wanted, folder = understand(config, settings, out, resume, **options)
    threads = wanted.threads or max(torch.get_num_threads() // wanted.workers, 1)
    with reproducible_torch(threads):
        experiment = Experiment.prepare(replace(wanted, threads=threads), resolve_device(wanted.device))
        folder = folder or RunFolder.create_default(experiment.config)
        with folder.locked():
            if not resume:
                # Another run may have come and gone while the data was read.
                folder.require_unused()
            _announce(experiment, folder)
            runner = InProcessRunner(experiment.host().serve)
            return conduct(
                folder, experiment.config, experiment.setup, experiment.method, experiment.clients, runner
            )


@contextmanager
def reproducible_torch(threads: int) -> Iterator[None]:
    """Fix all that decides the order of floating-point sums, and restore the caller's settings after."""
    threads_before = torch.get_num_threads()
    torch.set_num_threads(threads)
    try:
        with torch.enable_grad(), torch.backends.cudnn.flags(enabled=True, deterministic=True):
            yield
    finally:
        torch.set_num_threads(threads_before)


def _announce(experiment: Experiment, folder: RunFolder) -> None:
    config, setup = experiment.config, experiment.setup
    parameters = sum(parameter.numel() for parameter in experiment.method.task.template.parameters())
    log.info(
        f"{config.method['name']} on {config.data.dataset}{' (synthetic)' if setup.synthetic else ''}: "
        f"{len(setup.clients)} clients by {config.data.clients_by}, {len(setup.classes)} classes\n"
        f"model: {config.model.name} ({config.model.size}, {parameters:,} parameters)\n"
        f"backend: {setup.backend}\n"
        f"run folder: {folder.path}"
    )
