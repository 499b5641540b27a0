"""The round loop."""

import time
from collections.abc import Sequence
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from fedgraph.config import RunConfig
from fedgraph.federation.callbacks import Callback
from fedgraph.federation.checkpoint.reader import GENERAL_MODEL, Checkpoint
from fedgraph.federation.checkpoint.writer import CheckpointWriter
from fedgraph.federation.contributors import ContributorRule
from fedgraph.federation.coordinator import Coordinator
from fedgraph.federation.ensemble import single
from fedgraph.federation.method import Method
from fedgraph.federation.runner import Runner
from fedgraph.training.client import Client


def run_rounds(
    config: RunConfig,
    method: Method,
    clients: Sequence[Client],
    runner: Runner,
    folder: Path,
    checkpoint: Checkpoint | None = None,
    callbacks: Sequence[Callback] = (),
) -> Checkpoint:
    """Run the rounds after `checkpoint`, committing each to `folder`, and return the last.

    A callback may append to `clients` between two rounds.
    """

    def on_client_trained(share: float) -> None:
        for callback in callbacks:
            callback.on_client_trained(share)

    contributors = ContributorRule(config.privacy.min_contributors)
    first = [client for client in clients if client.first_round == 1]
    state = checkpoint.server_state() if checkpoint else method.initial_state(first)
    started = time.monotonic() - (checkpoint.seconds if checkpoint else 0)
    with ExitStack() as stack:
        for callback in callbacks:
            stack.enter_context(closing(callback)).on_start(checkpoint)
        while checkpoint is None or checkpoint.round_number < config.train.rounds:
            number = checkpoint.round_number + 1 if checkpoint else 1
            members = [client for client in clients if client.first_round <= number]
            if joining := [client for client in members if client.first_round == number > 1]:
                state = method.admit(state, members, joining)
            coordinator = Coordinator(
                method, members, runner, config.federation, on_client_trained, contributors
            )
            with CheckpointWriter(folder, checkpoint) as writer:
                outcome = coordinator.run_round(number, state, writer)
                state = outcome.state
                if coordinator.is_last(number) and (general := method.general_model(state)) is not None:
                    writer.keep_model(GENERAL_MODEL, dict(single(general)))
                checkpoint = writer.commit(outcome, time.monotonic() - started, asdict(config))
            for callback in callbacks:
                callback.on_round_end(outcome, checkpoint)
        for callback in callbacks:
            callback.on_finish(checkpoint)
    return checkpoint
