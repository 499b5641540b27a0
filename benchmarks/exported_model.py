"""An exported file against its run: their answers for the held-out clips, and the time of `predict`.

python -m benchmarks.exported_model RUN CLIP [--client NAME]

The run's data must be where it was. CLIP is the recording that the two commands are timed on.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import fedgraph
from fedgraph.data.federated import load_federated_data
from fedgraph.export.writer import export
from fedgraph.prediction import Predictor
from fedgraph.prediction.onnx_predictor import OnnxPredictor

REPEATS = 5


def agreement(predictor: Predictor, file: OnnxPredictor) -> str:
    data = load_federated_data(predictor.run.config.data, predictor.run.config.seed)
    clips = [data.store.clip(index) for client in data.clients for index in client.test]
    ours, theirs = (each.score_clips(clips, len(clips)) for each in (predictor, file))
    labels = ours.probabilities.argmax(axis=1) != theirs.probabilities.argmax(axis=1)
    return (
        f"Over {len(clips)} held-out clips, probabilities differ by at most "
        f"{np.abs(ours.probabilities - theirs.probabilities).max():.1e}, the label for {labels.sum()}, "
        f"and `known` for {(ours.known != theirs.known).sum()}."
    )


def seconds(*arguments: object) -> tuple[float, float]:
    """The wall time and the CPU time of one `fedgraph predict`."""
    start, before = time.perf_counter(), os.times()
    command = [sys.executable, "-m", "fedgraph", "predict", *map(str, arguments)]
    subprocess.run(command, check=True, capture_output=True)
    after = os.times()
    cpu = after.children_user + after.children_system - before.children_user - before.children_system
    return time.perf_counter() - start, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("run", type=Path)
    parser.add_argument("clip", type=Path)
    parser.add_argument("--client")
    options = parser.parse_args()
    client = ["--client", options.client] if options.client else []
    predictor = fedgraph.load(options.run, options.client, "reference")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "model.onnx"
        export(predictor, path)
        print(f"The file has {path.stat().st_size / 1e6:.2f} MB.")
        print(agreement(predictor, OnnxPredictor(path)))
        # In turns, so that both meet the same load.
        turns = [
            [seconds(each, options.clip, *client) for each in (path, options.run)] for _ in range(REPEATS)
        ]
    for at, kind in enumerate(("wall", "CPU")):
        file, run = (statistics.median(each[at] for each in times) for times in zip(*turns, strict=True))
        print(f"Median {kind} time: {file:.2f} s with the file, {run:.2f} s with the run, {run / file:.1f}×.")


if __name__ == "__main__":
    main()
