"""The coordinator's side of a run with workers. It trains no client, so it is free to monitor them."""

import os
import tempfile
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import asdict
from functools import partial
from pathlib import Path

from torch.distributed import FileStore

from fedgraph.config import RunConfig
from fedgraph.console import log
from fedgraph.distributed import worker_main
from fedgraph.distributed.child_process import child_process, describe_exit
from fedgraph.distributed.connection import Rendezvous
from fedgraph.distributed.protocol import error_to_payload, run_facts
from fedgraph.distributed.runner import DistributedRunner, assign_owners
from fedgraph.distributed.timeouts import Timeouts
from fedgraph.distributed.torchrun import TorchrunJob, explaining_termination
from fedgraph.distributed.watchdog import killed_if_frozen
from fedgraph.distributed.worker_pool import WorkerPool, WorkerProcess
from fedgraph.errors import InputError, RunError
from fedgraph.federation.payload import Payload
from fedgraph.federation.runner import Runner
from fedgraph.runs.differences import differences
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.summary import RunResult
from fedgraph.training.device import usable_cores

RunnerFor = Callable[[Experiment], Runner]


def run_coordinator(
    config: RunConfig, job: TorchrunJob | None, train: Callable[[RunnerFor], RunResult]
) -> RunResult:
    """Start the workers, call `train` while they prepare, and stop them however it ends.

    Under torchrun, worker 0 is a child of this process, and worker k is rank k.
    """
    _require_importable(config)
    timeouts = Timeouts(config.worker_timeout)
    stop_message: Payload = {}
    with ExitStack() as stack, ExitStack() as children:
        store_folder = tempfile.TemporaryDirectory(prefix="fedgraph-")
        stack.enter_context(store_folder)
        local = range(1 if job else config.workers)
        workers = [_start_child(children, Path(store_folder.name), number, config) for number in local]
        workers += [WorkerProcess(job.rendezvous(rank)) for rank in range(1, job.ranks)] if job else []
        pool = WorkerPool(workers, timeouts)
        # Only torchrun's ranks need the result. Child processes have been killed by the time this runs.
        stack.callback(pool.stop, stop_message)
        if job:
            stack.enter_context(killed_if_frozen(timeouts))
            stack.enter_context(explaining_termination(partial(pool.check, 1)))
        start = {"config": asdict(config), "timeout": timeouts.step, "log_level": log.getEffectiveLevel()}
        for number in range(len(pool)):
            pool.send(number, "start", number=number, **start)

        def runner_for(experiment: Experiment) -> Runner:
            owners = _wait_for_workers(pool, experiment)
            store_folder.cleanup()  # now, because a later SIGKILL would leave it behind
            return DistributedRunner(pool, owners)

        try:
            result = train(runner_for)
        except BaseException as error:
            reported = RunError("Rank 0 was interrupted.") if isinstance(error, KeyboardInterrupt) else error
            stop_message["error"] = error_to_payload(reported)
            raise
        stop_message.update(path=str(result.path), summary=result.summary)
        return result


def _require_importable(config: RunConfig) -> None:
    for name in (config.method["name"], config.model.name):
        if name.startswith("__main__:"):
            raise InputError(
                f"Workers cannot import {name.partition(':')[2]}, which is defined in the running script or "
                "notebook. Move it to a module of its own, or use one worker."
            )


def _start_child(children: ExitStack, store_folder: Path, number: int, config: RunConfig) -> WorkerProcess:
    store_file = str(store_folder / f"worker-{number}")
    rendezvous = Rendezvous(FileStore(store_file, -1))
    # Threads that spin while they wait would starve the others, if there are more of them than cores.
    oversubscribed = config.workers * (config.threads or 1) > usable_cores()
    environment = {"OMP_WAIT_POLICY": "passive"} if oversubscribed else {}
    process = child_process(worker_main.__name__, store_file, os.getpid(), number, environment=environment)
    return WorkerProcess(rendezvous, partial(describe_exit, children.enter_context(process)))


def _wait_for_workers(pool: WorkerPool, experiment: Experiment) -> list[int]:
    """Wait until every worker has its data and its kernels. Returns each client's owner."""
    ready_messages = pool.wait_until_ready()
    for number, ready in enumerate(ready_messages):
        _require_same_run(pool.name(number), ready, experiment)
    devices = Counter(ready["device"] for ready in ready_messages)
    log.info("workers: %s", ", ".join(f"{count} on {device}" for device, count in sorted(devices.items())))
    if len(processors := sorted({ready["processor"] for ready in ready_messages})) > 1:
        log.warning(
            "The workers have different processors (%s), which may round differently. "
            "Another number of workers may then give another model_digest.",
            "; ".join(processors),
        )
    owners = assign_owners(experiment.clients, len(pool))
    if idle := len(pool) - len(set(owners)):
        log.warning("%d of the %d workers have no client, and will stay idle.", idle, len(pool))
    return owners


def _require_same_run(worker: str, ready: Payload, experiment: Experiment) -> None:
    """Refuse a worker whose `ready` message shows other options, data, kernels or software."""
    if changes := differences(run_facts(experiment), ready["facts"], "{} on rank 0, but {} there"):
        if ready["fallback"] and not experiment.setup.fallback_reason:
            changes += f"\nIt cannot use the fused kernels: {ready['fallback']}"
        raise InputError(
            f"{worker} differs from rank 0:\n{changes}\nGive every node the same command, data and software."
        )
