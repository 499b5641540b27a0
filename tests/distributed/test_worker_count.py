import pytest
import torch

import fedgraph
from fedgraph.config import load_config
from fedgraph.distributed import worker_count
from fedgraph.distributed.worker_count import balanced_workers, useful_workers
from fedgraph.runs.experiment import Experiment
from fedgraph.runs.saved_run import SavedRun
from fedgraph.training.client import Client
from fedgraph.training.device import reproducible_torch

SHORT = {"preprocess.frames": 2, "report": False, "model.architecture": {"widths": [8], "strides": [1]}}


@pytest.mark.parametrize(
    ("clips", "cores", "workers"),
    [
        ([500, 899, 585], 2, 2),
        ([500, 899, 585], 8, 2),
        ([100, 100, 100], 2, 1),
        ([100, 100, 100], 6, 3),
        ([100, 100], 3, 1),
        ([900, 0, 0], 4, 1),
        ([50] * 64, 64, 8),
        ([50] * 64, 1, 1),
    ],
)
def test_workers_are_used_only_if_they_keep_the_cores_busy(clips, cores, workers):
    clients = [Client(index, str(index), count, 10) for index, count in enumerate(clips)]
    assert balanced_workers(clients, cores) == workers


@pytest.mark.parametrize(
    ("changes", "workers"),
    [
        ({}, 2),
        ({"train.rounds": 1}, 1),
        ({"method": "centralized"}, 1),
        ({"method": "fedgraph.methods.fedavg:FedAvg"}, 1),
        ({"model": "tcn"}, 1),
        ({"federation.participation": 0.5}, 1),
    ],
    ids=str,
)
def test_which_runs_get_workers(changes, workers):
    settings = {"data.clients_by": "subject", "train.rounds": 50, **changes}
    experiment = Experiment.prepare(load_config(None, settings, dataset="demo"), torch.device("cpu"))
    assert useful_workers(experiment, cores=2) == workers


@pytest.mark.slow
@reproducible_torch(2)
def test_a_run_takes_workers_unless_told_otherwise(monkeypatch, tmp_path):
    monkeypatch.setattr(worker_count, "_LEAST_NODES", 0)

    def run(name, settings=(), **options):
        options |= {
            "method": "fedavg",
            "dataset": "demo",
            "clients_by": "subject",
            "rounds": 1,
            "device": "cpu",
        }
        result = fedgraph.run(settings=SHORT | dict(settings), out=tmp_path / name, **options)
        config = SavedRun(result.path).config
        return config.workers, config.threads, result.summary["model_digest"]

    workers, threads, digest = run("default")
    assert (workers, threads) == (2, 1)
    assert run("threads", threads=1) == (1, 1, digest)
    assert run("workers", {"workers": 1})[:2] == (1, 2)
