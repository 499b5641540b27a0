"""Starts or resumes a run in its folder, and writes the folder's files as the rounds end."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.errors import InputError, RunError
from fedgraph.federation.callbacks import Callback
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.coordinator import Outcome
from fedgraph.federation.loop import run_rounds
from fedgraph.federation.runner import Runner
from fedgraph.files import write_text
from fedgraph.runs.assembly import Run
from fedgraph.runs.folder import RunFolder, read_json
from fedgraph.runs.progress import ProgressCallback
from fedgraph.runs.resuming import resume_point
from fedgraph.runs.summary import RunResult, write_results
from fedgraph.training.client import Client


def execute(
    run: Run, clients: Sequence[Client], runner: Runner, folder: RunFolder, callbacks: Sequence[Callback] = ()
) -> RunResult:
    """Train `run` in `folder`, whose lock the caller holds. A finished run is left as it is."""
    config, setup = run.config, run.setup
    try:
        checkpoint = resumed_from = None
        if folder.started:
            checkpoint = resume_point(folder, config, setup)
            resumed_from = checkpoint.round_number if checkpoint else 0
            finished = resumed_from == config.train.rounds
            if checkpoint and finished and (summary := _intact_summary(folder, checkpoint)):
                advice = "" if config.privacy.differential else " Pass more --rounds to go on."
                log.info("%s has finished its %d rounds.%s", folder.path, resumed_from, advice)
                return RunResult(folder.path, summary)
            log.info("Resuming %s after round %d.", folder.path, resumed_from)
        _warn_if_past_schedule(config)
        # The summary marks a run as finished, so it is removed first and written last.
        folder.summary_file.unlink(missing_ok=True)
        folder.predictions_file.unlink(missing_ok=True)
        folder.report_file.unlink(missing_ok=True)
        folder.write_start(config, setup)
        callbacks = [_MetricsFile(folder), ProgressCallback(config, setup.real_sites), *callbacks]
        checkpoint = run_rounds(
            config, run.method, clients, runner, folder.checkpoints, checkpoint, callbacks
        )
        summary = write_results(folder, config, setup, checkpoint, resumed_from)
    except OSError as error:  # a full disk, or a lost worker's ConnectionError
        raise RunError(
            f"The run in {folder.path} stopped: {str(error).rstrip('.')}. Its finished rounds are safe. "
            f"Remove the cause, then repeat the command with --resume --out {shlex.quote(str(folder.path))}"
        ) from error
    return RunResult(folder.path, summary)


@dataclass
class _MetricsFile(Callback):
    """Keeps `metrics.jsonl` equal to the last checkpoint's copy."""

    folder: RunFolder

    def on_start(self, checkpoint: Checkpoint | None) -> None:
        write_text(self.folder.metrics_file, checkpoint.metrics() if checkpoint else "")

    def on_round_end(self, outcome: Outcome, checkpoint: Checkpoint) -> None:
        write_text(self.folder.metrics_file, checkpoint.metrics())


def _intact_summary(folder: RunFolder, last: Checkpoint) -> dict[str, Any] | None:
    """The summary, unless it or the metrics must be written again from the last checkpoint."""
    try:
        summary, metrics = read_json(folder.summary_file), folder.metrics_file.read_text(encoding="utf-8")
    except (InputError, OSError, ValueError):
        return None
    return summary if summary.get("model_digest") == last.model_digest and metrics == last.metrics() else None


def _warn_if_past_schedule(config: RunConfig) -> None:
    train = config.train
    if train.schedule == "cosine" and train.decay_end is not None and train.rounds > train.decay_end:
        log.warning(
            "The cosine schedule ends in round %d, and later rounds keep its last, small rate. For a new "
            "schedule, start a run from this one with --set model.init_from=RUN.",
            train.decay_end,
        )
