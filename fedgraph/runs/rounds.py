"""The round loop: from wherever a run folder stands to its summary."""

import json
import shlex
import time
from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.console import log, progress_bar
from fedgraph.errors import InputError, RunError
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL, Checkpoint
from fedgraph.federation.checkpoint.writer import Draft
from fedgraph.federation.coordinator import Coordinator
from fedgraph.federation.ensemble import single
from fedgraph.federation.method import Method
from fedgraph.federation.runner import Runner
from fedgraph.files import write_text
from fedgraph.runs.folder import RunFolder, read_json
from fedgraph.runs.resuming import resume_point
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.setup import Setup
from fedgraph.runs.summary import RunResult, summarise
from fedgraph.training.task import Client


def conduct(
    folder: RunFolder,
    config: RunConfig,
    setup: Setup,
    method: Method,
    clients: Sequence[Client],
    runner: Runner,
) -> RunResult:
    """Start or continue the run in `folder`, whose lock the caller holds. A finished run is left alone."""
    try:
        checkpoint = resumed_from = None
        if folder.started:
            checkpoint = resume_point(folder, config, setup)
            resumed_from = checkpoint.round_number if checkpoint else 0
            if (
                checkpoint
                and resumed_from == config.train.rounds
                and (summary := _intact(folder, checkpoint))
            ):
                log.info(
                    "%s has finished its %d rounds. Pass more --rounds to go on.", folder.path, resumed_from
                )
                return RunResult(folder.path, summary)
            log.info("Resuming %s after round %d.", folder.path, resumed_from)
        _warn_if_past_schedule(config)
        # The summary marks a run as finished, so it goes first and comes back last.
        folder.summary_file.unlink(missing_ok=True)
        folder.report_file.unlink(missing_ok=True)
        folder.write_start(config, setup)
        write_text(folder.metrics_file, checkpoint.metrics() if checkpoint else "")
        coordinator = Coordinator(method, clients, runner, config.federation)
        checkpoint = _play_rounds(coordinator, folder, config, checkpoint)
        if config.report:
            _write_report(folder)
        summary = summarise(config, setup, checkpoint, resumed_from)
        write_text(folder.summary_file, json.dumps(summary, indent=2) + "\n")
    except OSError as error:  # a full disk, or a lost worker
        raise RunError(
            f"The run in {folder.path} stopped: {str(error).rstrip('.')}. Its finished rounds are safe. "
            f"Remove the cause, then repeat the command with --resume --out {shlex.quote(str(folder.path))}"
        ) from error
    return RunResult(folder.path, summary)


def _intact(folder: RunFolder, last: Checkpoint) -> dict[str, Any] | None:
    """The summary, unless it or the metrics must be written again from the last checkpoint."""
    try:
        summary, metrics = read_json(folder.summary_file), folder.metrics_file.read_text(encoding="utf-8")
    except (InputError, OSError, ValueError):
        return None
    return summary if summary.get("model_digest") == last.model_digest and metrics == last.metrics() else None


def _write_report(folder: RunFolder) -> None:
    # Imported here, since plotting libraries are slow to load.
    from fedgraph.report.page import write_report

    write_report(SavedRun(folder.path))


def _play_rounds(
    coordinator: Coordinator, folder: RunFolder, config: RunConfig, checkpoint: Checkpoint | None
) -> Checkpoint:
    method, rounds = coordinator.method, coordinator.method.task.train.rounds
    state = checkpoint.server_state() if checkpoint else method.initial_state(coordinator.clients)
    started = time.monotonic() - (checkpoint.seconds if checkpoint else 0)
    with progress_bar() as progress:
        done = checkpoint.round_number if checkpoint else 0
        bar = progress.add_task("Rounds", total=rounds, completed=done)
        coordinator = replace(coordinator, on_progress=lambda share: progress.advance(bar, 0.95 * share))
        while checkpoint is None or checkpoint.round_number < rounds:
            done += 1
            with Draft(folder.checkpoints, checkpoint) as draft:
                outcome = coordinator.play_round(done, state, draft)
                state = outcome.state
                if done == rounds and (general := method.general_model(state)) is not None:
                    draft.keep_model(GENERAL_MODEL, dict(single(general)))
                checkpoint = draft.commit(outcome, time.monotonic() - started, asdict(config))
            write_text(folder.metrics_file, checkpoint.metrics())
            log.info(_describe(outcome.record, rounds))
            if outcome.scores == {} and done == min(config.federation.score_every, rounds):
                log.warning(
                    "No client was scored. If the tested clients never train, this method needs some of "
                    "their labelled clips: --set federation.support_fraction=0.2, or --split random."
                )
            progress.update(bar, completed=done)
    return checkpoint


def _describe(record: dict[str, Any], rounds: int) -> str:
    parts = [f"Round {record['round']}/{rounds}"]
    if losses := [entry["loss"] for entry in record["train"].values() if "loss" in entry]:
        parts.append(f"training loss {sum(losses) / len(losses):.3f}")
    if record["test"] and record["test"]["clients"]:
        parts.append(f"mean accuracy {record['test']['accuracy']['mean']:.1%}")
    if record["absent"]:
        parts.append(f"{len(record['absent'])} absent")
    return ", ".join(parts)


def _warn_if_past_schedule(config: RunConfig) -> None:
    train = config.train
    if train.schedule == "cosine" and train.decay_end is not None and train.rounds > train.decay_end:
        log.warning(
            "The cosine schedule ends in round %d, and later rounds keep its last, small rate. For a new "
            "schedule, start a run from this one with --set model.init_from=RUN.",
            train.decay_end,
        )
