"""Reading a run folder, finished or not, without its data."""

import json
import os
from dataclasses import asdict
from functools import cached_property
from pathlib import Path
from typing import Any

from torch import nn

from fedgraph.config import RunConfig, load_config
from fedgraph.console import log
from fedgraph.errors import InputError, unknown_name
from fedgraph.federation.calibration.fit import Calibration
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL, Checkpoint, readable_checkpoints
from fedgraph.federation.ensemble import Ensemble, EnsembleModel
from fedgraph.runs.differences import config_facts, differences
from fedgraph.runs.folder import RunFolder, read_json
from fedgraph.runs.model_builder import model_builder
from fedgraph.runs.predictions import Predictions
from fedgraph.runs.stored_plugins import announce_plugins
from fedgraph.training.task import seeded_model
from fedgraph.training.weights import live_tensors, load_weights


class SavedRun:
    """A run as it stood when it was opened."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        self._folder = RunFolder(self.path)
        if not self._folder.started:
            raise InputError(f"{self.path} is not a run folder. Pass the folder that `fedgraph run` named.")
        self.setup = self._folder.setup()
        self.layout = self.setup.layout
        self.classes = self.setup.classes
        self.client_names = [client.name for client in self.setup.clients]
        self.checkpoint: Checkpoint | None = next(readable_checkpoints(self._folder.checkpoints), None)
        self.config = self._trained_config()

    def _trained_config(self) -> RunConfig:
        """That of `config.yaml`, or the checkpoint's copy if the file no longer describes the run."""
        if self.checkpoint is None:
            return load_config(base=self._folder.config_values())
        trained = load_config(base=self.checkpoint.config)
        try:
            values = self._folder.config_values()
            written = trained if values == self.checkpoint.config else load_config(base=values)
        except InputError as error:
            fault = f"cannot be read:\n  {error}"
        else:
            old, new = config_facts(asdict(trained)), config_facts(asdict(written))
            # A run that is being extended has more rounds in its file, and nothing else may differ.
            if self.summary is None:
                old["train.rounds"] = max(old["train.rounds"], new["train.rounds"])
            if not (changes := differences(old | {"backend": new["backend"]}, new)):
                return written
            fault = f"has been edited:\n{changes}" if values else "is empty."
        log.warning(
            "%s %s\nUsing the configuration in the run's checkpoint.", self._folder.config_file, fault
        )
        return trained

    @cached_property
    def summary(self) -> dict[str, Any] | None:
        """`summary.json`, or None until the run has finished."""
        return read_json(self._folder.summary_file) if self._folder.summary_file.exists() else None

    @cached_property
    def records(self) -> list[dict[str, Any]]:
        """The lines of `metrics.jsonl`."""
        return (
            [json.loads(line) for line in self.checkpoint.metrics().splitlines()] if self.checkpoint else []
        )

    @cached_property
    def predictions(self) -> Predictions | None:
        """Those of the latest scored round. The coordinator of real sites has none."""
        scores = self.checkpoint.scores() if self.checkpoint else {}
        return Predictions.from_scores(scores, self.setup.duplicates)

    def ensemble(self, client: str | None = None) -> Ensemble:
        """The weights that `client` was scored with, or the general model's."""
        if self.checkpoint is None or self.checkpoint.model_digest is None:
            raise InputError(f"The run in {self.path} has not finished. Complete it with --resume.")
        found = self.checkpoint.model(self._owner(client))
        if found is None:
            owners = [name for at, name in enumerate(self.client_names) if str(at) in self.checkpoint.models]
            wanted = "general model" if client is None else f"model for client '{client}'"
            remedy = f"Name one of these clients: {', '.join(owners)}" if owners else "Use a site's folder"
            raise InputError(
                f"The {self.config.method['name']} run in {self.path} has no {wanted}. {remedy}."
            )
        return found

    def calibration(self, client: str | None = None) -> Calibration | None:
        """That model's calibration. A run without `federation.calibrate` has none."""
        fields = self.checkpoint and self.checkpoint.calibration(self._owner(client))
        return Calibration(**fields) if fields else None

    def _owner(self, client: str | None) -> int | str:
        if client is not None and client not in self.client_names:
            raise unknown_name("client", client, self.client_names)
        return GENERAL_MODEL if client is None else self.client_names.index(client)

    def model(self, client: str | None = None, backend: str = "auto") -> nn.Module:
        """That model on the CPU, in evaluation mode."""
        ensemble = self.ensemble(client)
        announce_plugins(self.path, [self.config.model.name])
        build_model = model_builder(self.config, self.layout, len(self.classes), backend)
        members = [seeded_model(build_model, self.config.seed, "saved") for _ in ensemble["members"]]
        for member, weights in zip(members, ensemble["members"], strict=True):
            load_weights(live_tensors(member), weights)
        if len(members) == 1:
            return members[0].eval()
        return EnsembleModel(members, ensemble["shares"], ensemble["averaged"]).eval()
