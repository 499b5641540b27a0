"""An estimate of the recipe ntu120-xsub on 64 workers, from compute and bytes that are measured here.

With more workers than clients in an exchange, each client has its own, so the largest one decides the time.
The estimate adds the coordinator's work and its traffic to that, though most of both would overlap with it.
"""

import argparse
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F

from benchmarks.ntu_files import body
from fedgraph.config import load_config
from fedgraph.data.batching import collate
from fedgraph.federation.payload import decode, encode
from fedgraph.files import flush_to_disk
from fedgraph.models import STGAT
from fedgraph.training.weights import WeightedMean, copy_weights, live_tensors

CLIENTS, CLASSES = 53, 120
TRAIN_CLIPS, MOST_TRAIN_CLIPS = 63_026, 9_329  # subject P008
TEST_CLIPS, MOST_TEST_CLIPS = 50_919, 5_730  # subject P007


def best_seconds(work: Callable[[], object], device: torch.device) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        if device.type == "cuda":
            torch.cuda.synchronize(device)
        times.append(time.perf_counter() - start)
    return min(times)


def seconds_per_clip(model: STGAT, clips: int, device: torch.device) -> tuple[float, float]:
    """To train on a clip, and to score one."""
    persons = np.stack([body(model.num_frames, seed) for seed in range(2 * clips)])
    batch = collate(persons.reshape(clips, 2, *persons.shape[1:]), model.layout, np.arange(clips) % CLASSES)
    batch = batch.to(device)
    training = best_seconds(lambda: F.cross_entropy(model(batch), batch.y).backward(), device)
    with model.evaluating():
        return training / clips, best_seconds(lambda: model(batch), device) / clips


def coordinator_costs(model: STGAT) -> tuple[int, float]:
    """A model's bytes, and the seconds to send it, take it back, add it to a mean, and store it."""
    message, mean = {"model": copy_weights(live_tensors(model))}, WeightedMean()
    with tempfile.TemporaryDirectory(prefix="benchmark-", dir=".") as folder:

        def handle() -> None:
            mean.add(decode(encode(message))["model"], 1)
            Path(folder, "state").write_bytes(encode(message))
            flush_to_disk(Path(folder, "state"))

        return len(encode(message)), best_seconds(handle, torch.device("cpu"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--batch-size", type=int, default=8)
    parser.add_argument("--gigabits", type=float, default=10, help="the assumed speed of rank 0's network")
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    recipe = load_config("ntu120-xsub")
    model = STGAT("ntu25", CLASSES, recipe.model.size, backend="fused").to(arguments.device)
    training, scoring = seconds_per_clip(model, arguments.batch_size, arguments.device)
    size, handling = coordinator_costs(model)
    print(f"measured: {training * 1e3:.1f} ms to train on a clip, {scoring * 1e3:.1f} ms to score one")
    print(f"measured: {size / 1e6:.1f} MB a model, {handling * 1e3:.0f} ms a client on the coordinator")

    scored = 1 / recipe.federation.score_every
    parts = {
        "training the largest client": MOST_TRAIN_CLIPS * training,
        "scoring the largest client": MOST_TEST_CLIPS * scoring * scored,
        "coordinator": CLIENTS * handling * (1 + scored),
        "network": CLIENTS * size * (2 + scored) * 8e-9 / arguments.gigabits,
    }
    for name, seconds in parts.items():
        print(f"estimated, per round: {name} {seconds:.1f} s")
    sharded, alone = sum(parts.values()), TRAIN_CLIPS * training + TEST_CLIPS * scoring * scored
    hours = recipe.train.rounds / 3600
    print(f"estimated: {sharded * hours:.1f} h, against {alone * hours:.1f} h on one worker")


if __name__ == "__main__":
    main()
