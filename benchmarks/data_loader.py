"""The time to make a training batch, as a share of the training step that consumes it."""

import argparse
import statistics
import time

import numpy as np
import torch

from fedgraph.config.data import DataConfig, PreprocessConfig
from fedgraph.data.batching import make_batch
from fedgraph.data.federated import load_federated_data
from fedgraph.data.transforms.preprocess import Preprocessor
from fedgraph.models import STGAT

BATCH_SIZE, STEPS = 32, 40


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--dataset", default="demo")
    parser.add_argument("--data")
    arguments = parser.parse_args()

    data = load_federated_data(DataConfig(arguments.dataset, arguments.data), seed=0)
    config = PreprocessConfig(frames=STGAT.default_frames("tiny")).resolved(data.preprocess_defaults)
    preprocessor, rng = Preprocessor(config, data.layout), np.random.default_rng(0)
    model = STGAT(data.layout, len(data.classes), num_frames=config.frames, num_persons=config.persons)
    optimiser = torch.optim.SGD(model.parameters(), lr=0.01, momentum=0.9)

    loading, training = [], []
    for _ in range(STEPS):
        start = time.perf_counter()
        batch = make_batch(data.store, rng.choice(len(data.store), BATCH_SIZE), preprocessor, rng)
        loaded = time.perf_counter()
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(model(batch), batch.y).backward()
        optimiser.step()
        loading.append(loaded - start)
        training.append(time.perf_counter() - loaded)

    load, step = statistics.median(loading), statistics.median(training)
    print(f"batch {load * 1e3:.1f} ms, tiny STGAT step {step * 1e3:.1f} ms: {load / step:.1%}")


if __name__ == "__main__":
    main()
