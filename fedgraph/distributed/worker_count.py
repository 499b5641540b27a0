"""Chooses how many workers share a CPU's cores, when the user has not said."""

from collections.abc import Sequence

from fedgraph.distributed.runner import assign_owners
from fedgraph.runs.experiment import Experiment
from fedgraph.training.client import Client

# Each worker holds torch and one batch's activations.
MOST_WORKERS = 8
# A run that trains on fewer joints than this, over all frames and rounds, ends before workers make up for
# the seconds that they take to start.
_LEAST_NODES = 1_500_000
# About the share of two cores that one process keeps busy.
_LEAST_UTILISATION = 0.85


def useful_workers(experiment: Experiment, cores: int) -> int:
    """The workers that train this run soonest. Each has `cores // workers` threads.

    Threads share out a small model's products, but not the Python between them, nor the loading of clips.
    """
    config, clients, model = experiment.config, experiment.clients, experiment.method.task.template
    clip_nodes = model.num_frames * model.num_persons * model.layout.num_joints
    clips = sum(client.train_clips for client in clients) * config.train.rounds * config.train.local_epochs
    suits = (
        config.model.name in ("stgat", "freqmixformer")
        and config.model.size != "paper"
        # A class of the user's own may not be importable, or may count on running in this process.
        and ":" not in config.method["name"]
        and config.federation.participation == 1
        and clips * clip_nodes >= _LEAST_NODES
    )
    return balanced_workers(clients, cores) if suits else 1


def balanced_workers(clients: Sequence[Client], cores: int) -> int:
    """The most workers that keep the cores busy, although a client is never split between two."""
    total = sum(client.train_clips for client in clients)
    for workers in range(min(cores, len(clients), MOST_WORKERS), 1, -1):
        loads = [0] * workers
        for client, owner in zip(clients, assign_owners(clients, workers), strict=True):
            loads[owner] += client.train_clips
        if total * (cores // workers) >= _LEAST_UTILISATION * max(loads) * cores:
            return workers
    return 1
