"""From a command's options to a configuration, and to the folder that it goes to or continues."""

import os
from functools import partial
from pathlib import Path
from typing import Any

from fedgraph.config import RunConfig, load_config
from fedgraph.config.loading import Settings
from fedgraph.console import log
from fedgraph.runs.configuration import load_run_config
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.warm_start import inherited_values
from fedgraph.training.device import usable_cores

PathLike = str | os.PathLike[str]


def resolve_request(
    config: PathLike | None, settings: Settings | None, out: PathLike | None, resume: bool, **flags: Any
) -> tuple[RunConfig, RunFolder | None]:
    """The configuration, and the run folder or None if the run needs a new one. Nothing is written."""
    load = partial(load_run_config, config, settings, required=("method", "dataset"), **flags)
    folder = None if out is None else RunFolder(Path(out).expanduser())
    if resume and folder is None:
        folder = RunFolder.latest_default(load())
    if resume and folder is not None and folder.started:
        # A run that began on a cluster must not start all its workers on this one machine, unless asked to.
        stored = folder.config_to_run(chosen=[flags.get("method"), flags.get("model")])
        began = load_config(base=stored)
        fitting = max(usable_cores() // (began.threads or 1), 1)
        return load(base=stored | {"workers": min(began.workers, fitting)}), folder
    if folder is not None:
        folder.require_unused()
    if resume:
        log.info("There is no run to resume, so this one starts at round 1.")
    fresh = load()
    source = fresh.model.init_from
    return fresh if source is None else load(base=inherited_values(source)), folder
