"""The coordinator's side of a sharded run. It trains no client itself, so it can always watch and fold."""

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
from fedgraph.distributed import worker_main as child
from fedgraph.distributed.link import MeetingPoint
from fedgraph.distributed.ownership import assign_owners
from fedgraph.distributed.processes import child_process, fate
from fedgraph.distributed.protocol import GRACE_SECONDS, Limits, error_to_payload
from fedgraph.distributed.run_check import require_agreement
from fedgraph.distributed.runner import ShardedRunner
from fedgraph.distributed.torchrun import TorchrunJob, explaining_termination
from fedgraph.distributed.watchdog import killed_if_frozen
from fedgraph.distributed.worker_pool import Crew, Recruit
from fedgraph.errors import InputError, RunError
from fedgraph.federation.payload import Payload
from fedgraph.federation.runner import Runner
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.summary import RunResult
from fedgraph.training.device import usable_cores

RunnerFor = Callable[[Experiment], Runner]


def lead(config: RunConfig, job: TorchrunJob | None, train: Callable[[RunnerFor], RunResult]) -> RunResult:
    """Start the workers, call `train` while they prepare, and see them all off however it ends.

    Under torchrun, worker 0 is a child of this process, and worker k is rank k.
    """
    _require_importable(config)
    limits = Limits(config.worker_timeout)
    farewell: Payload = {}
    with ExitStack() as stack, ExitStack() as children:
        meetings = tempfile.TemporaryDirectory(prefix="fedgraph-")
        stack.enter_context(meetings)
        local = range(1 if job else config.workers)
        recruits = [_start_child(children, Path(meetings.name), number, config) for number in local]
        recruits += [Recruit(job.meeting_point(rank)) for rank in range(1, job.ranks)] if job else []
        crew = Crew(recruits, limits)
        # Children hold nothing worth a goodbye, so they are killed before this runs.
        stack.callback(crew.dismiss, farewell)
        if job:
            stack.enter_context(killed_if_frozen(limits.silence + GRACE_SECONDS))
            stack.enter_context(explaining_termination(partial(crew.check, 1)))
        start = {"config": asdict(config), "timeout": limits.step, "log_level": log.getEffectiveLevel()}
        for number in range(len(crew)):
            crew.send(number, "start", number=number, **start)

        def runner_for(experiment: Experiment) -> Runner:
            owners = _muster(crew, experiment)
            meetings.cleanup()  # now, since SIGKILL would leave it behind
            return ShardedRunner(crew, owners)

        try:
            result = train(runner_for)
        except BaseException as error:
            told = RunError("Rank 0 was interrupted.") if isinstance(error, KeyboardInterrupt) else error
            farewell["error"] = error_to_payload(told)
            raise
        farewell.update(path=str(result.path), summary=result.summary)
        return result


def _require_importable(config: RunConfig) -> None:
    for name in (config.method["name"], config.model.name):
        if name.startswith("__main__:"):
            raise InputError(
                f"Workers cannot import {name.partition(':')[2]}, which is defined in the running script or "
                "notebook. Move it to a module of its own, or use one worker."
            )


def _start_child(children: ExitStack, meetings: Path, number: int, config: RunConfig) -> Recruit:
    store_file = str(meetings / f"worker-{number}")
    place = MeetingPoint(FileStore(store_file, -1))
    # Threads that spin while they wait would starve the others, if there are more of them than cores.
    crowded = config.workers * (config.threads or 1) > usable_cores()
    environment = {"OMP_WAIT_POLICY": "passive"} if crowded else {}
    process = child_process(child.__name__, store_file, os.getpid(), number, environment=environment)
    return Recruit(place, partial(fate, children.enter_context(process)))


def _muster(crew: Crew, experiment: Experiment) -> list[int]:
    """Wait until every worker has its data and its kernels. Returns each client's owner."""
    reports = crew.muster()
    for number, ready in enumerate(reports):
        require_agreement(crew.name(number), ready, experiment)
    devices = Counter(ready["device"] for ready in reports)
    log.info("workers: %s", ", ".join(f"{count} on {device}" for device, count in sorted(devices.items())))
    if len(processors := sorted({ready["processor"] for ready in reports})) > 1:
        log.warning(
            "The workers have different processors (%s), which may round differently. "
            "Another number of workers may then give another model_digest.",
            "; ".join(processors),
        )
    owners = assign_owners(experiment.clients, len(crew))
    if idle := len(crew) - len(set(owners)):
        log.warning("%d of the %d workers have no client, and will stay idle.", idle, len(crew))
    return owners
