"""Whether a stored run may be continued by the command at hand, and from where."""

from dataclasses import asdict, replace
from typing import Any

from fedgraph.config import RunConfig, load_config
from fedgraph.console import log
from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import Checkpoint, recover
from fedgraph.federation.checkpoint.writer import remove_old_rounds
from fedgraph.runs.differences import config_facts, differences, setup_facts
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.model_builder import with_all_settings
from fedgraph.runs.setup import Setup


def resume_point(folder: RunFolder, config: RunConfig, setup: Setup) -> Checkpoint | None:
    """The checkpoint to go on from, or None if no round was committed.

    Raises:
        InputError: Showing the difference, unless only the workers changed or the rounds grew.
    """
    _require_same_config(folder, folder.config_values(), config)
    stored = folder.setup()
    if changes := differences(setup_facts(stored), setup_facts(setup)):
        flag = f" (--backend {stored.backend.partition('-')[0]})" if stored.backend != setup.backend else ""
        raise InputError(
            f"The data or the backend differs from that of {folder.path}:\n{changes}\n"
            f"Restore what the run began with{flag}, or start a new run with another --out."
        )
    checkpoint = recover(folder.checkpoints)
    if checkpoint is not None:
        # config.yaml may have been edited. The checkpoint knows what was really trained.
        _require_same_config(folder, checkpoint.config, config)
    remove_old_rounds(folder.checkpoints)
    if stored.version != setup.version:
        log.warning(
            "%s was written by fedgraph %s, and this is %s.", folder.path, stored.version, setup.version
        )
    return checkpoint


def _require_same_config(folder: RunFolder, stored: dict[str, Any], config: RunConfig) -> None:
    began = load_config(base=stored)
    # Another model's class is not imported: it may be a plug-in that only the checkpoint names.
    if began.model.name == config.model.name:
        began, config = (replace(each, model=with_all_settings(each.model)) for each in (began, config))
    old, new = (config_facts(asdict(each)) for each in (began, config))
    if began.privacy.differential and config.train.rounds > began.train.rounds:
        raise InputError(
            f"The noise of {folder.path} was sized for {began.train.rounds} rounds, so more would exceed its "
            "privacy.epsilon. Resume without --rounds, or start a new run with another --out."
        )
    old["train.rounds"] = max(old["train.rounds"], new["train.rounds"])
    if old["backend"] == "auto":
        old["backend"] = new["backend"]  # the setup has the one that was really used
    if changes := differences(old, new):
        raise InputError(
            f"The configuration differs from that of {folder.path}:\n{changes}\n"
            "Resume without those changes, or start a new run with another --out."
        )
