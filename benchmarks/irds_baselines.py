"""Classical baselines on IRDS, with all training clips pooled: the scores to compare a federated model with.

python -m benchmarks.irds_baselines --data PATH [--validation]
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from fedgraph.config.data import DataConfig
from fedgraph.data.federated import FederatedData, load_federated_data

FOLDS = 5
SEEDS = (0, 1, 2)


def spread_and_range(clip: np.ndarray) -> np.ndarray:
    """Each coordinate's standard deviation, minimum and maximum: the best of 11 such sets on validation."""
    return np.concatenate([summary(clip, axis=0) for summary in (np.nanstd, np.nanmin, np.nanmax)]).ravel()


def resampled(clip: np.ndarray) -> np.ndarray:
    return np.nan_to_num(clip[np.linspace(0, len(clip) - 1, 32).round().astype(int)]).ravel()


BASELINES: dict[str, tuple[Callable[[np.ndarray], np.ndarray], Callable[[int], Any]]] = {
    "extra trees": (spread_and_range, lambda seed: ExtraTreesClassifier(500, random_state=seed)),
    "logistic regression": (
        resampled,
        lambda seed: make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
    ),
}


def score(name: str, splits: list[FederatedData], seed: int) -> tuple[float, float]:
    """The accuracy over all held-out clips, and that of the worst subject."""
    describe, make_classifier = BASELINES[name]
    store = splits[0].store
    clips = (store.clip(index)[0] for index in range(len(store)))
    features = np.stack([describe(clip - clip[:, :1]) for clip in clips])  # centred on the pelvis
    hits = np.full(len(store), np.nan)
    for split in splits:
        train = np.concatenate([client.train for client in split.clients])
        test = np.concatenate([client.test for client in split.clients])
        classifier = make_classifier(seed).fit(features[train], store.labels[train])
        hits[test] = classifier.predict(features[test]) == store.labels[test]
    subjects = np.unique(store.subjects[~np.isnan(hits)])
    return float(np.nanmean(hits)), min(float(hits[store.subjects == each].mean()) for each in subjects)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", required=True)
    parser.add_argument("--validation", action="store_true", help="score folds of the training subjects")
    arguments = parser.parse_args()
    configs = [DataConfig("irds", arguments.data)]
    if arguments.validation:
        configs = [
            DataConfig("irds", arguments.data, validation=True, folds=FOLDS, fold=k) for k in range(FOLDS)
        ]
    splits = [load_federated_data(config, seed=0) for config in configs]
    print("baseline,seed,all_clips,worst_subject")
    for name, seed in [*(("extra trees", seed) for seed in SEEDS), ("logistic regression", 0)]:
        overall, worst = score(name, splits, seed)
        print(f"{name},{seed},{overall:.4f},{worst:.4f}", flush=True)


if __name__ == "__main__":
    main()
