"""Whether CF-STGAT's descriptors find two camera viewpoints that were planted among generated clients.

    python -m benchmarks.planted_groups [--seeds 5] [--degrees 0 45 90]
    python -m benchmarks.planted_groups --whole-runs [--seeds 3] [--degrees 90]

Each client is one generated subject, who does all 11 activities. Even clients are filmed from the front,
and odd ones from further round. With 0 degrees there are no groups, which shows what chance gives.

Until its first clustering CF-STGAT is FedAvg, so one short run shows that clustering under every
descriptor. --whole-runs trains with each descriptor in turn, so that the clusters act on what follows.
"""

import argparse
import csv
import json
import logging
import math
import tempfile
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.metrics import adjusted_rand_score

import fedgraph
from fedgraph.data.synthetic.activities import ACTIVITIES
from fedgraph.data.synthetic.body import LAYOUT
from fedgraph.data.synthetic.performer import Performer
from fedgraph.methods import FedAvg, Payload, Reply, Round
from fedgraph.methods.cf_stgat.clustering import cluster
from fedgraph.methods.cf_stgat.descriptors import DESCRIPTORS, describe
from fedgraph.methods.cf_stgat.settings import CFSTGATSettings

#: A row, a column and a value.
Cell = tuple[str, str, float]

CLIENTS = 12
PLANTED = [client % 2 for client in range(CLIENTS)]
SPLITS = ("train", "train", "train", "test")
DEFAULTS = CFSTGATSettings()
WHOLE_RUN_ROUNDS = 15
RECIPE = {
    "preprocess": {"frames": 16, "normalise": "scale", "rotation": 0.1, "scale": 0.1},
    "train": {"lr": 0.05, "batch_size": 16, "local_epochs": 1, "schedule": "step", "warmup_rounds": 0},
    "federation.score_every": WHOLE_RUN_ROUNDS,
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
            this_round.record[kind] = adjusted_rand_score(PLANTED, found)
        return super().aggregate(state, iter(kept), this_round)


def write_clients(folder: Path, degrees: float, seed: int) -> None:
    rng = np.random.default_rng(seed)
    with (folder / "clips.csv").open("w", newline="") as manifest:
        rows = csv.writer(manifest)
        rows.writerow(["path", "label", "subject", "split"])
        for client, group in enumerate(PLANTED):
            performer = Performer.draw(rng)
            # The planted angle takes the place of the subject's own.
            camera = group * math.radians(degrees) - performer.viewpoint
            for label, activity in ACTIVITIES.items():
                for repetition, split in enumerate(SPLITS):
                    name = f"{client}_{label}_{repetition}.npy"
                    np.save(folder / name, performer.perform(activity, camera, rng))
                    rows.writerow([name, label, f"s{client:02}", split])


def train(folder: Path, seed: int, method: object, rounds: int, **settings: Any) -> list[Payload]:
    """The lines of a run's `metrics.jsonl`."""
    with tempfile.TemporaryDirectory() as out:
        result = fedgraph.run(
            method=method,
            dataset="folder",
            data=folder,
            layout=LAYOUT,
            clients_by="subject",
            rounds=rounds,
            seed=seed,
            out=Path(out, "run"),
            settings=RECIPE | {f"method.{key}": value for key, value in settings.items()},
        )
        return [json.loads(line) for line in (result.path / "metrics.jsonl").read_text().splitlines()]


def first_clusterings(folder: Path, seed: int) -> Iterator[Cell]:
    records = train(folder, seed, Observer, DEFAULTS.interval)
    for kind in DESCRIPTORS:
        for record in (records[0], records[-1]):
            yield kind, f"ARI, round {record['round']}", record["server"][kind]


def whole_runs(folder: Path, seed: int) -> Iterator[Cell]:
    for kind in DESCRIPTORS:
        records = train(folder, seed, "cf-stgat", WHOLE_RUN_ROUNDS, descriptor=kind, clusters=2)
        for record in (records[DEFAULTS.interval - 1], records[-1]):
            found = list(record["server"]["membership"].values())
            yield kind, f"ARI, round {record['round']}", adjusted_rand_score(PLANTED, found)
        yield kind, "ARI between clusterings", records[-1]["server"]["stability"]["ari"]["mean"]
        yield kind, "accuracy", records[-1]["test"]["accuracy"]["mean"]
    yield (
        "fedavg",
        "accuracy",
        train(folder, seed, "fedavg", WHOLE_RUN_ROUNDS)[-1]["test"]["accuracy"]["mean"],
    )


def report(measure: Callable[[Path, int], Iterator[Cell]], folder: Path, degrees: float, seeds: int) -> None:
    table: defaultdict[str, defaultdict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for seed in range(seeds):
        write_clients(folder, degrees, seed)
        for row, column, value in measure(folder, seed):
            table[row][column].append(value)
    for row, columns in table.items():
        cells = (f"{name}: {np.mean(each):5.2f} ± {np.std(each):.2f}" for name, each in columns.items())
        print(f"  {row:15}", "   ".join(cells), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--whole-runs", action="store_true")
    parser.add_argument("--seeds", type=int, help="how many, from 0")
    parser.add_argument("--degrees", type=float, nargs="+")
    arguments = parser.parse_args()
    measure, seeds, angles = (
        (whole_runs, 3, [90]) if arguments.whole_runs else (first_clusterings, 5, [0, 45, 90])
    )
    seeds = arguments.seeds or seeds
    logging.getLogger("fedgraph").setLevel(logging.ERROR)

    with tempfile.TemporaryDirectory() as scratch:
        for degrees in arguments.degrees or angles:
            print(f"{degrees:g} degrees apart; mean ± standard deviation over {seeds} seeds; synthetic data")
            report(measure, Path(scratch), degrees, seeds)


if __name__ == "__main__":
    main()
