"""Accuracy and the audit's AUC against ε: the table in docs/privacy.md.

python -m benchmarks.privacy_accuracy DATA [--validation] [--out CSV]

DATA holds the folders irds and kinder-gator. Each row is a run of FedAvg with that row's settings and
`privacy.noise_from_seed=true`. To save time, each clip's features are computed only once. At clip level
that is exactly `fedgraph run`. At subject level the command also trims each clip's ends at random.
"""

import argparse
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from pathlib import Path
from statistics import fmean, stdev
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from tabulate import tabulate
from torch_geometric.data import Data

from fedgraph.audit.losses import subject_losses
from fedgraph.audit.rates import auc
from fedgraph.config import RunConfig
from fedgraph.federation.coordinator import Coordinator
from fedgraph.federation.payload import Payload
from fedgraph.federation.runner import InProcessRunner, Response
from fedgraph.models.linear import MotionLinear
from fedgraph.runs.assembly import Backend, assemble
from fedgraph.runs.configuration import load_run_config, resolve_config
from fedgraph.runs.experiment import Experiment
from fedgraph.spreadsheet import csv_text

FILES = {"irds": "irds/SkeletonData.zip", "kinder-gator": "kinder-gator/Kinder-Gator.zip"}
UNITS, EPSILONS, SEEDS = ("subject", "clip"), (1, 3, 8), (0, 1, 2)
#: The largest ε that is allowed. It shows what the model and the recipe cost without the noise.
ALMOST_NO_NOISE = 400

Row = dict[str, Any]


class NoStates:
    """FedAvg's clients keep nothing that a later round needs."""

    def client_state(self, client: int) -> Payload:
        return {}

    def keep(self, response: Response) -> None:
        pass


def with_features(experiment: Experiment) -> Experiment:
    """The experiment, with loaders that give the linear model's features in place of the clips."""
    model, first = experiment.method.task.template, experiment.client_data[0]
    batches = np.array_split(np.arange(len(first.labels)), 64)
    features = torch.cat([model.features(first.load(clips, None)) for clips in batches])

    def load(clips: np.ndarray, rng: np.random.Generator | None) -> Data:
        return Data(x=features[clips], y=torch.from_numpy(first.labels[clips]))

    held = [replace(data, load=load, load_crops=None) for data in experiment.client_data]
    return replace(experiment, client_data=held)


def measure(prepared: Experiment, config: RunConfig) -> Row:
    clients = prepared.clients
    run = assemble(resolve_config(config, clients, {}), prepared.setup, Backend("reference"))
    runner = InProcessRunner(replace(prepared, method=run.method).host().serve)
    coordinator, state = (
        Coordinator(run.method, clients, runner, config.federation),
        run.method.initial_state(clients),
    )
    for number in range(1, config.train.rounds + 1):
        outcome = coordinator.run_round(number, state, NoStates())
        state = outcome.state
    model = run.method.task.seeded_model("audited")
    model.load_state_dict(state["model"])
    losses = subject_losses(prepared.client_data, {client.name: model for client in clients})
    accuracy = outcome.record["test"]["accuracy"]
    figures = {
        "accuracy": accuracy["weighted"],
        "mean_of_clients": accuracy["mean"],
        "audit_auc": auc(losses.others, losses.members).value,
    }
    return {name: round(value, 4) for name, value in figures.items()}


def rows_of(dataset: str, data: Path, validation: bool) -> Iterator[Row]:
    def config_of(seed: int, **privacy: Any) -> RunConfig:
        settings = {
            "privacy": privacy | {"noise_from_seed": True},
            "federation": {"score_every": 1000, "calibrate": False},
            "data.validation": validation,
        }
        path = str(data / FILES[dataset])
        return load_run_config(
            None, settings, method="fedavg", dataset=dataset, data=path, seed=seed, backend="reference"
        )

    prepared = with_features(Experiment.prepare(config_of(0, epsilon=1), torch.device("cpu")))
    cases = [*product((True, False), UNITS, EPSILONS, SEEDS), *product([True], UNITS, [ALMOST_NO_NOISE], [0])]
    with patch.object(MotionLinear, "features", lambda self, batch: batch.x):
        for secure, unit, epsilon, seed in cases:
            case: Row = {"unit": unit, "secure_aggregation": secure, "epsilon": epsilon, "seed": seed}
            yield {"dataset": dataset} | case | measure(prepared, config_of(**case))


def table(rows: list[Row]) -> str:
    keys, groups = ("dataset", "unit", "secure_aggregation", "epsilon"), defaultdict(list)
    for row in rows:
        groups[tuple(row[key] for key in keys)].append(row)
    lines = []
    for key, group in groups.items():
        accuracies = [100 * row["accuracy"] for row in group]
        spread = f" ± {stdev(accuracies):.1f}" if len(group) > 1 else ""
        lines.append([*key, f"{fmean(accuracies):.1f}{spread}", fmean(row["audit_auc"] for row in group)])
    return tabulate(lines, [*keys, "accuracy", "audit AUC"], floatfmt=".2f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--validation", action="store_true", help="Score a fold of the training subjects.")
    parser.add_argument("--out", type=Path, default=Path("privacy.csv"))
    options = parser.parse_args()
    torch.set_num_threads(1)
    rows = []
    for dataset in FILES:
        for row in rows_of(dataset, options.data, options.validation):
            rows.append(row)
            options.out.write_text(
                csv_text([row.keys(), *(each.values() for each in rows)]), encoding="utf-8"
            )
    print(table(rows))


if __name__ == "__main__":
    main()
