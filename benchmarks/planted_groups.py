"""Whether CF-STGAT's descriptors find two camera viewpoints that were planted among generated clients.

    python -m benchmarks.planted_groups [--seeds 5] [--degrees 45 90] [--unequal]

Each client is one generated subject, who does all 11 activities. Even clients are filmed from the front,
and odd ones from further round. With 0 degrees there are no groups, which shows what chance gives.
With --unequal, clients have 11 to 110 training clips, and both groups have the same numbers.

Until its first clustering CF-STGAT is FedAvg, so one short run shows that clustering under every descriptor.
"""

import argparse
import csv
import json
import logging
import math
import tempfile
from collections.abc import Iterator
from itertools import product
from pathlib import Path

import numpy as np
from sklearn.metrics import adjusted_rand_score

import fedgraph
from fedgraph.data.datasets.demo.activities import ACTIVITIES
from fedgraph.data.datasets.demo.body import LAYOUT
from fedgraph.data.datasets.demo.performer import Performer
from fedgraph.methods import FedAvg, Payload, Reply, Round
from fedgraph.methods.cf_stgat.clustering import cluster
from fedgraph.methods.cf_stgat.descriptors import DESCRIPTORS, describe
from fedgraph.methods.cf_stgat.settings import CFSTGATSettings

CLIENTS = 12
PLANTED = [client % 2 for client in range(CLIENTS)]
#: How often each client performs each activity for training.
EQUAL = [3] * CLIENTS
UNEQUAL = [1, 1, 2, 2, 3, 3, 4, 4, 7, 7, 10, 10]
DEFAULTS = CFSTGATSettings()
RECIPE = {
    "defaults_version": 1,
    "preprocess": {"frames": 16, "normalise": "scale", "rotation": 0.1, "scale": 0.1},
    "train": {"lr": 0.05, "batch_size": 16, "local_epochs": 1, "schedule": "step", "warmup_rounds": 0},
    "train.label_smoothing": 0,
    "federation.score_every": DEFAULTS.interval,
    "report": False,
}


class Observer(FedAvg):
    """FedAvg that records, for each descriptor, how good a first clustering in this round would be."""

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        kept = list(replies)
        for kind in DESCRIPTORS:
            rows = [
                describe(kind, self.task.template, each.payload["model"], state["model"]) for each in kept
            ]
            found = cluster(np.stack(rows), 2, DEFAULTS.zscore, DEFAULTS.variance, self.task.seed)
            this_round.record[kind] = {
                "groups": adjusted_rand_score(PLANTED, found),
                "counts": explained_by(found, np.log([each.client.train_clips for each in kept])),
            }
        return super().aggregate(state, iter(kept), this_round)


def explained_by(clusters: list[int], values: np.ndarray) -> float:
    """The share of the values' variance that lies between the clusters."""
    means = [values[np.equal(clusters, k)].mean() for k in clusters]
    return float(np.var(means) / np.var(values)) if np.ptp(values) else 0.0


def write_clients(folder: Path, degrees: float, repetitions: list[int], seed: int) -> None:
    rng = np.random.default_rng(seed)
    with (folder / "clips.csv").open("w", newline="") as manifest:
        rows = csv.writer(manifest)
        rows.writerow(["path", "label", "subject", "split"])
        for client, group in enumerate(PLANTED):
            performer = Performer.draw(rng)
            # The planted angle takes the place of the subject's own.
            camera = group * math.radians(degrees) - performer.viewpoint
            for label, activity in ACTIVITIES.items():
                for repetition, split in enumerate(["train"] * repetitions[client] + ["test"]):
                    name = f"{client}_{label}_{repetition}.npy"
                    np.save(folder / name, performer.perform(activity, camera, rng))
                    rows.writerow([name, label, f"s{client:02}", split])


def observe(folder: Path, seed: int) -> list[Payload]:
    """What the `Observer` recorded in each round, up to that of the first clustering."""
    with tempfile.TemporaryDirectory() as out:
        result = fedgraph.run(
            method=Observer,
            dataset="folder",
            data=folder,
            layout=LAYOUT,
            clients_by="subject",
            rounds=DEFAULTS.interval,
            seed=seed,
            out=Path(out, "run"),
            settings=RECIPE,
        )
        lines = (result.path / "metrics.jsonl").read_text().splitlines()
    return [json.loads(line)["server"] for line in lines]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--seeds", type=int, default=5, help="how many, from 0")
    parser.add_argument("--degrees", type=float, nargs="+", default=[45, 90])
    parser.add_argument("--unequal", action="store_true", help="give clients very unequal clip counts")
    arguments = parser.parse_args()
    logging.getLogger("fedgraph").setLevel(logging.ERROR)

    print(f"Mean ± deviation over {arguments.seeds} seeds; synthetic data")
    print("groups: the adjusted Rand index against the planted groups")
    if arguments.unequal:
        print("counts: the share of the variance of log(clips) that lies between the clusters")
    measures = ("groups", "counts") if arguments.unequal else ("groups",)
    with tempfile.TemporaryDirectory() as scratch:
        for degrees in arguments.degrees:
            runs = []
            for seed in range(arguments.seeds):
                write_clients(Path(scratch), degrees, UNEQUAL if arguments.unequal else EQUAL, seed)
                runs.append(observe(Path(scratch), seed))
            for kind, measure in product(DESCRIPTORS, measures):
                scores = {n: [run[n - 1][kind][measure] for run in runs] for n in (1, DEFAULTS.interval)}
                cells = (
                    f"round {n}: {np.mean(each):5.2f} ± {np.std(each):.2f}" for n, each in scores.items()
                )
                print(f"{degrees:3g} degrees  {kind:16} {measure} ", "   ".join(cells), flush=True)


if __name__ == "__main__":
    main()
