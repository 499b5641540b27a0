"""The callback that gives a tracker each round once, and keeps the tracker's failures from the run."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.federation.callbacks import Callback
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.coordinator import Outcome
from fedgraph.federation.record import Record
from fedgraph.files import write_text
from fedgraph.runs.folder import read_json
from fedgraph.tracking.figures import round_figures, shared_settings
from fedgraph.tracking.tensorboard import TensorBoard
from fedgraph.tracking.tracker import Tracker
from fedgraph.tracking.wandb import WeightsAndBiases

TRACKERS: dict[str, type[Tracker]] = {"tensorboard": TensorBoard, "wandb": WeightsAndBiases}


def tracking_callbacks(config: RunConfig, run_folder: Path) -> list[Callback]:
    return [TrackingCallback(name, config, run_folder / name) for name in dict.fromkeys(config.tracking)]


class TrackingCallback(Callback):
    """`progress.json` in the tracker's folder holds the run's id there, and the last round that it got."""

    def __init__(self, name: str, config: RunConfig, folder: Path) -> None:
        self._name, self._config, self._file = name, config, folder / "progress.json"
        self._progress: Record = {"format_version": 1, "id": secrets.token_hex(8), "round": 0}
        self._tracker: Tracker | None = None
        self._finished = False

    def on_start(self, checkpoint: Checkpoint | None) -> None:
        folder = self._file.parent
        with self._guarded():
            if self._file.exists():
                self._progress = read_json(self._file)
            log.info("Logging each round to %s.", self._name)
            folder.mkdir(exist_ok=True)
            self._tracker = TRACKERS[self._name](folder, self._progress["id"], shared_settings(self._config))
            # It lacks earlier rounds if it failed, or if it was turned on only now.
            for line in checkpoint.metrics().splitlines() if checkpoint else ():
                self._log(json.loads(line))

    def on_round_end(self, outcome: Outcome, checkpoint: Checkpoint) -> None:
        with self._guarded():
            self._log(outcome.record)

    def on_finish(self, checkpoint: Checkpoint) -> None:
        self._finished = True

    def close(self) -> None:
        with self._guarded():
            self._close_tracker()

    def _log(self, record: Record) -> None:
        if self._tracker and record["round"] > self._progress["round"]:
            self._tracker.log(record["round"], round_figures(record, self._config))
            self._progress["round"] = record["round"]
            write_text(self._file, json.dumps(self._progress))

    def _close_tracker(self) -> None:
        tracker, self._tracker = self._tracker, None
        if tracker:
            tracker.close(self._finished)

    @contextmanager
    def _guarded(self) -> Iterator[None]:
        """After any failure, the tracker is dropped until the run is resumed."""
        try:
            yield
        except Exception as error:
            remedy = "Remove the cause"
            if isinstance(error, ImportError):
                remedy = "Install fedgraph's `tracking` extra (pip install '.[tracking]' in its repository)"
            log.warning(
                "Tracking with %s stopped (%s: %s). The run goes on, and metrics.jsonl has every round. "
                "%s, and a run that goes on with --resume will log the missing rounds.",
                self._name,
                type(error).__name__,
                str(error).rstrip("."),
                remedy,
            )
            with suppress(Exception):
                self._close_tracker()
