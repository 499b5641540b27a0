"""Correct against incorrect repetitions in IRDS, over five folds of all subjects, beside extra trees.

python -m benchmarks.irds_correctness --data PATH [--seeds 3] [--method fedavg] [--set KEY=VALUE]...

The network is federated by site, with the default recipe. The trees have all training clips in one place.
Each figure is computed once from the held-out predictions of all five folds together.
"""

import argparse
import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.metrics import balanced_accuracy_score, recall_score, roc_auc_score

import fedgraph
from benchmarks.irds_baselines import spread_and_range
from fedgraph.config.data import DataConfig
from fedgraph.data.federated import FederatedData, load_federated_data
from fedgraph.data.store.reader import ClipStore

FOLDS = 5
PATIENTS = "cohort2"
RESAMPLES = 1000


def statistics_duration_and_gesture(store: ClipStore, index: int) -> np.ndarray:
    clip = store.clip(index)[0]
    gesture = int(Path(store.sources[index]).name.split("_")[2])
    return np.r_[spread_and_range(clip - clip[:, :1]), len(clip), np.eye(9)[gesture]]


def trees(splits: list[FederatedData], seed: int) -> np.ndarray:
    """Each clip's probability of being incorrect, from the fold that held it out."""
    store = splits[0].store
    features = np.stack([statistics_duration_and_gesture(store, index) for index in range(len(store))])
    incorrect = np.full(len(store), np.nan)
    for split in splits:
        train = np.concatenate([client.train for client in split.clients])
        test = np.concatenate([client.test for client in split.clients])
        classifier = ExtraTreesClassifier(500, random_state=seed).fit(features[train], store.labels[train])
        incorrect[test] = classifier.predict_proba(features[test])[:, 1]
    return incorrect


def federated(arguments: argparse.Namespace, splits: list[FederatedData], seed: int) -> np.ndarray:
    """The same from `fedgraph run`. A run that is already in `--out` is taken up."""
    incorrect = np.full(len(splits[0].store), np.nan)
    for fold in range(FOLDS):
        settings = ["data.target=correctness", f"data.folds={FOLDS}", f"data.fold={fold}", "report=false"]
        out = arguments.out / f"{arguments.method}-seed{seed}-fold{fold}"
        fedgraph.run(
            method=arguments.method,
            dataset="irds",
            data=arguments.data,
            clients_by="site",
            seed=seed,
            threads=1,
            settings=[*settings, "federation.score_every=100", *arguments.set],
            out=out,
            resume=out.exists(),
        )
        with (out / "predictions.csv").open(encoding="utf-8-sig", newline="") as stream:
            for row in csv.DictReader(stream):
                incorrect[int(row["clip"])] = float(row["probability incorrect"])
    return incorrect


def figures(labels: np.ndarray, incorrect: np.ndarray) -> np.ndarray:
    return np.array([balanced_accuracy_score(labels, incorrect > 0.5), roc_auc_score(labels, incorrect)])


def gain_interval(store: ClipStore, clips: np.ndarray, ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """The 95% interval of each figure's gain, from resampling subjects and (seeds, clips) predictions."""
    rng = np.random.default_rng(0)
    groups = [clips[store.subjects[clips] == each] for each in np.unique(store.subjects[clips])]
    gains = []
    for _ in range(RESAMPLES):
        drawn = np.concatenate([groups[at] for at in rng.integers(len(groups), size=len(groups))])
        seed, labels = rng.integers(len(ours)), store.labels[drawn]
        gains.append(figures(labels, ours[seed, drawn]) - figures(labels, theirs[seed, drawn]))
    return np.quantile(gains, [0.025, 0.975], axis=0).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--method", default="fedavg")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--out", type=Path, default=Path("runs/irds-correctness"))
    arguments = parser.parse_args()
    config = partial(DataConfig, "irds", arguments.data, target="correctness", folds=FOLDS)
    splits = [load_federated_data(config(fold=fold), seed=0) for fold in range(FOLDS)]
    store = splits[0].store
    subsets = {"all": np.arange(len(store)), "patients": np.flatnonzero(store.sites == PATIENTS)}
    models: dict[str, Callable[[list[FederatedData], int], np.ndarray]]
    models = {arguments.method: partial(federated, arguments), "extra trees": trees}
    predictions = {
        name: np.stack([model(splits, seed) for seed in range(arguments.seeds)])
        for name, model in models.items()
    }
    print("model,clips,seed,balanced_accuracy,auc,recall_incorrect,recall_correct")
    for name, by_seed in predictions.items():
        for subset, clips in subsets.items():
            for seed, incorrect in enumerate(by_seed[:, clips]):
                labels = store.labels[clips]
                recalls = recall_score(labels, incorrect > 0.5, labels=[1, 0], average=None)
                print(name, subset, seed, *np.r_[figures(labels, incorrect), recalls].round(4), sep=",")
    for subset, clips in subsets.items():
        balanced, auc = gain_interval(store, clips, *predictions.values()).round(3).tolist()
        print(f"# Gain over the trees on {subset}, 95% interval: balanced accuracy {balanced}, AUC {auc}")


if __name__ == "__main__":
    main()
