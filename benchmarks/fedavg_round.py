"""A FedAvg round of the tiny STGAT, against the eager model in a plain loop.

Both start from the same weights, train on the same batches and score the same clips. The plain loop gets
its batches ready made and saves nothing; ours loads its clips and writes its checkpoint.
"""

import argparse
import statistics
import tempfile
import time
from collections.abc import Callable
from copy import deepcopy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple
from unittest.mock import patch

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch_geometric.data import Batch

from fedgraph.bench.model_cases import eager_twin
from fedgraph.config import load_config
from fedgraph.data.graph import dense_clips
from fedgraph.errors import InputError
from fedgraph.federation.checkpoint.reader import Checkpoint
from fedgraph.federation.checkpoint.writer import CheckpointWriter
from fedgraph.federation.coordinator import Coordinator
from fedgraph.federation.runner import InProcessRunner
from fedgraph.models import STGAT
from fedgraph.runs.experiment import Experiment
from fedgraph.training.allocator import retained_heap
from fedgraph.training.device import reproducible_torch
from fedgraph.training.model_pool import ModelPool
from fedgraph.training.seeding import seeded_torch
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import copy_weights, live_tensors

# The size's own model and frames, whatever a data set's recipe changes: the eager twin has no other form.
TINY_PRESET = (
    "model.architecture.heads=8",
    "model.architecture.joint_embedding=false",
    "preprocess.frames=32",
)
CPU = torch.device("cpu")


class Result(NamedTuple):
    seconds: float
    loss: float
    accuracy: float


class Stopwatch:
    """The total time spent in the functions that it wraps."""

    def __init__(self) -> None:
        self.seconds = 0.0

    def wrap(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def timed(*arguments: Any, **options: Any) -> Any:
            start = time.perf_counter()
            result = function(*arguments, **options)
            self.seconds += time.perf_counter() - start
            return result

        return timed


class OurRounds:
    """Rounds as `fedgraph run` plays them."""

    def __init__(self, experiment: Experiment, folder: Path) -> None:
        runner = InProcessRunner(experiment.host().serve)
        self.config, self.folder = experiment.config, folder
        self.coordinator = Coordinator(experiment.method, experiment.clients, runner, self.config.federation)
        self.state = experiment.method.initial_state(experiment.clients)
        self.checkpoint: Checkpoint | None = None

    def play(self, number: int) -> tuple[Result, float]:
        """The round's result, and the share of its time outside forward and backward."""
        inside, start = Stopwatch(), time.perf_counter()
        with (
            patch.object(STGAT, "forward", inside.wrap(STGAT.forward)),
            patch.object(torch.autograd, "grad", inside.wrap(torch.autograd.grad)),
            CheckpointWriter(self.folder, self.checkpoint) as writer,
        ):
            outcome = self.coordinator.run_round(number, self.state, writer)
            self.state, self.checkpoint = outcome.state, writer.commit(outcome, 0.0, asdict(self.config))
        seconds = time.perf_counter() - start
        loss = statistics.mean(client["loss"] for client in outcome.record["train"].values())
        result = Result(seconds, loss, outcome.record["test"]["accuracy"]["weighted"])
        return result, 1 - inside.seconds / seconds


def plain_round(model: nn.Module, experiment: Experiment, number: int) -> Result:
    """Train `model` on each client in turn, leave the weighted mean in it, and score that."""
    recipe, pool = experiment.config.train, ModelPool(experiment.method.task, CPU)
    trainers = [Trainer(pool, data, number) for data in experiment.client_data]
    training = [(trainer, [_tensors(batch) for batch in trainer.batches()]) for trainer in trainers]
    testing = [
        _tensors(batch)
        for trainer, data in zip(trainers, experiment.client_data, strict=True)
        for batch in trainer.plain_batches(data.test)
    ]
    total = sum(client.train_clips for client in experiment.clients)

    start = time.perf_counter()
    received, client_losses = deepcopy(model.train().state_dict()), []
    mean = {name: torch.zeros(tensor.shape) for name, tensor in received.items()}
    for trainer, batches in training:
        model.load_state_dict(received)
        optimiser = torch.optim.SGD(
            model.parameters(),
            trainer.lr,
            recipe.momentum,
            weight_decay=recipe.weight_decay,
            nesterov=recipe.nesterov,
        )
        losses = []
        for clips, labels in batches:
            optimiser.zero_grad()
            loss = F.cross_entropy(model(clips), labels, label_smoothing=recipe.label_smoothing)
            loss.backward()
            optimiser.step()
            losses.append(loss.item())
        client_losses.append(statistics.mean(losses))
        for name, tensor in model.state_dict().items():
            mean[name] += tensor * (trainer.client.train_clips / total)
    model.eval().load_state_dict(mean)
    with torch.no_grad():
        right = torch.cat([model(clips).argmax(dim=1) == labels for clips, labels in testing])
    return Result(time.perf_counter() - start, statistics.mean(client_losses), right.float().mean().item())


def _tensors(batch: Batch) -> tuple[Tensor, Tensor]:
    return dense_clips(batch), batch.y


def with_eager_twin(experiment: Experiment) -> tuple[Experiment, nn.Module]:
    """The experiment, changed to start from the weights of an eager model, and that model."""
    task = experiment.method.task
    model = task.seeded_model("initial")
    with seeded_torch(task.seed, "eager twin"):
        twin = eager_twin(model)
    # A `Learner` weighs a batch norm's first batches more than the plain loop does, so start past them.
    for name, counter in model.named_buffers():
        if name.endswith("num_batches_tracked"):
            counter.fill_(100)
    task = replace(task, pretrained=copy_weights(live_tensors(model)))
    method = type(experiment.method)(experiment.method.settings, task)
    return replace(experiment, method=method), twin


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="irds")
    parser.add_argument("--data")
    parser.add_argument("--rounds", type=int, default=3, help="rounds to time; the median counts")
    parser.add_argument("--set", action="append", default=[], metavar="KEY=VALUE")
    arguments = parser.parse_args()
    if arguments.rounds < 1:
        parser.error("--rounds must be at least 1.")
    chosen = {"dataset": arguments.dataset, "data": arguments.data, "model": "stgat", "size": "tiny"}
    try:
        # One more round than is played, since the last has extra work.
        settings = ["defaults_version=1", *TINY_PRESET, *arguments.set]
        config = load_config(None, settings, method="fedavg", rounds=arguments.rounds + 1, **chosen)
        experiment, twin = with_eager_twin(Experiment.prepare(config, CPU))
    except InputError as error:
        parser.error(str(error))

    threads, numbers = torch.get_num_threads(), range(1, arguments.rounds + 1)
    print(f"{threads} thread(s), backend {experiment.setup.backend}")
    # The plain loop goes first, since a run changes the allocator's settings.
    plain = [plain_round(twin, experiment, number) for number in numbers]
    with tempfile.TemporaryDirectory() as folder, reproducible_torch(threads), retained_heap():
        fused, shares = zip(*map(OurRounds(experiment, Path(folder)).play, numbers), strict=True)
    for name, results in {"plain loop": plain, "fedgraph": fused}.items():
        for number, (seconds, loss, accuracy) in zip(numbers, results, strict=True):
            print(f"{name:<10}  round {number} {seconds:6.2f} s  loss {loss:.3f}  accuracy {accuracy:.1%}")
    theirs, ours = (statistics.median(result.seconds for result in results) for results in (plain, fused))
    speedup, outside = theirs / ours, statistics.median(shares)
    print(f"speed-up {speedup:.2f}×")
    print(f"outside forward and backward {outside:.1%}")


if __name__ == "__main__":
    main()
