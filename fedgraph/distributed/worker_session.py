"""The worker's side of a sharded run."""

import logging
import sys
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch.distributed import FileStore
from torch_geometric.data import Batch

from fedgraph.config import RunConfig, load_config
from fedgraph.console import log, stderr, stdout
from fedgraph.distributed.link import MeetingPoint
from fedgraph.distributed.ownership import assign_owners
from fedgraph.distributed.protocol import GRACE_SECONDS, Limits, error_from_payload
from fedgraph.distributed.run_check import facts_of
from fedgraph.distributed.torchrun import TorchrunJob
from fedgraph.distributed.watchdog import killed_if_frozen
from fedgraph.distributed.worker import Serve, Worker
from fedgraph.federation.payload import Payload
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.summary import RunResult
from fedgraph.training.allocator import retained_heap
from fedgraph.training.device import processor_name, reproducible_torch, worker_device
from fedgraph.training.task import ClientData

#: Makes a worker's configuration, given the coordinator's as `base`.
Configure = Callable[..., RunConfig]


def follow_parent(store_file: str, number: int) -> None:
    """Be local worker `number`. The parent reports every error but its own silence."""
    farewell = _follow(MeetingPoint(FileStore(store_file, -1)), number, load_config, guarded=False)
    if farewell.get("unannounced"):
        sys.exit(f"Error: {farewell['error']['text']}" if number == 0 else 1)


def follow_rank_zero(job: TorchrunJob, configure: Configure) -> RunResult:
    """Be one of torchrun's other ranks, and end as rank 0 does. An error is told once per node."""
    stdout.quiet = stderr.quiet = True
    farewell = _follow(job.meeting_point(job.rank), job.local_rank, configure, guarded=True)
    if "error" not in farewell:
        return RunResult(Path(farewell["path"]), farewell["summary"])
    if job.local_rank == 0 or farewell.get("unannounced"):
        raise error_from_payload(farewell["error"])
    raise SystemExit(2 if farewell["error"]["bad_input"] else 1)


def _follow(place: MeetingPoint, local_number: int, configure: Configure, guarded: bool) -> Payload:
    # Notices about the data and the kernels would only repeat the coordinator's.
    log.addHandler(logging.NullHandler())
    worker = Worker(place, Limits(RunConfig.worker_timeout))
    with ExitStack() as stack:

        def prepare(start: Payload) -> tuple[Serve, Payload]:
            if guarded:
                stack.enter_context(killed_if_frozen(Limits(start["timeout"]).silence + GRACE_SECONDS))
            log.setLevel(start["log_level"])
            config = configure(base=start["config"])
            threads = config.threads or start["config"]["threads"]
            stack.enter_context(reproducible_torch(threads))
            stack.enter_context(retained_heap())
            device = worker_device(config.device, local_number)
            if device.type == "cuda":
                torch.cuda.set_device(device)
            experiment = Experiment.prepare(replace(config, threads=threads), device)
            worker.client_names = [client.name for client in experiment.clients]
            share = _share(experiment, start["number"], start["config"]["workers"], worker.note_progress)
            return replace(experiment, client_data=share).host().serve, {
                "facts": facts_of(experiment),
                "fallback": experiment.setup.fallback_reason,
                "processor": processor_name(device),
                "device": str(device),
            }

        return worker.work(prepare)


def _share(
    experiment: Experiment, number: int, workers: int, on_batch: Callable[[], None]
) -> list[ClientData]:
    """The clients that this worker owns. Their batches count as its progress."""

    def load(data: ClientData, clips: np.ndarray, rng: np.random.Generator | None) -> Batch:
        on_batch()
        return data.load(clips, rng)

    owners = assign_owners(experiment.clients, workers)
    owned = [data for data in experiment.client_data if owners[data.client.index] == number]
    return [replace(data, load=partial(load, data)) for data in owned]
