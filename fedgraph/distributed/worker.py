"""A worker's side of a run: it loads the data of its clients, and serves the coordinator's requests."""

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
from fedgraph.distributed.connection import Rendezvous
from fedgraph.distributed.protocol import error_from_payload, run_facts
from fedgraph.distributed.runner import assign_owners
from fedgraph.distributed.timeouts import Timeouts
from fedgraph.distributed.torchrun import TorchrunJob
from fedgraph.distributed.watchdog import killed_if_frozen
from fedgraph.distributed.worker_loop import Serve, WorkerLoop
from fedgraph.federation.payload import Payload
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.summary import RunResult
from fedgraph.training.allocator import retained_heap
from fedgraph.training.client import ClientData
from fedgraph.training.device import processor_name, reproducible_torch, worker_device

#: Makes a worker's configuration, given the coordinator's as `base`.
Configure = Callable[..., RunConfig]


def run_local_worker(store_file: str, number: int) -> None:
    """Run as a child of the coordinator, which reports every error except that it was lost itself."""
    stop_message = _serve(Rendezvous(FileStore(store_file, -1)), number, load_config, watchdog=False)
    if stop_message.get("coordinator_lost"):
        sys.exit(f"Error: {stop_message['error']['text']}" if number == 0 else 1)


def run_torchrun_worker(job: TorchrunJob, configure: Configure) -> RunResult:
    """Run as a rank other than 0, and return rank 0's result. Its error is printed once per node."""
    stdout.quiet = stderr.quiet = True
    stop_message = _serve(job.rendezvous(job.rank), job.local_rank, configure, watchdog=True)
    if "error" not in stop_message:
        return RunResult(Path(stop_message["path"]), stop_message["summary"])
    if job.local_rank == 0 or stop_message.get("coordinator_lost"):
        raise error_from_payload(stop_message["error"])
    raise SystemExit(2 if stop_message["error"]["bad_input"] else 1)


def _serve(rendezvous: Rendezvous, local_number: int, configure: Configure, watchdog: bool) -> Payload:
    # Notices about the data and the kernels would only repeat the coordinator's.
    log.addHandler(logging.NullHandler())
    loop = WorkerLoop(rendezvous, Timeouts(RunConfig.worker_timeout))
    with ExitStack() as stack:

        def prepare(start: Payload) -> tuple[Serve, Payload]:
            if watchdog:
                stack.enter_context(killed_if_frozen(Timeouts(start["timeout"])))
            log.setLevel(start["log_level"])
            config = configure(base=start["config"])
            threads = config.threads or start["config"]["threads"]
            stack.enter_context(reproducible_torch(threads))
            stack.enter_context(retained_heap())
            device = worker_device(config.device, local_number)
            if device.type == "cuda":
                torch.cuda.set_device(device)
            experiment = Experiment.prepare(replace(config, threads=threads), device)
            loop.client_names = [client.name for client in experiment.clients]
            owned = _owned_clients(
                experiment, start["number"], start["config"]["workers"], loop.note_progress
            )
            return replace(experiment, client_data=owned).host().serve, {
                "facts": run_facts(experiment),
                "fallback": experiment.setup.fallback_reason,
                "processor": processor_name(device),
                "device": str(device),
            }

        return loop.run(prepare)


def _owned_clients(
    experiment: Experiment, number: int, workers: int, on_batch: Callable[[], None]
) -> list[ClientData]:
    """The clients that this worker owns. Their batches count as its progress."""

    def load(data: ClientData, clips: np.ndarray, rng: np.random.Generator | None) -> Batch:
        on_batch()
        return data.load(clips, rng)

    owners = assign_owners(experiment.clients, workers)
    owned = [data for data in experiment.client_data if owners[data.client.index] == number]
    return [replace(data, load=partial(load, data)) for data in owned]
