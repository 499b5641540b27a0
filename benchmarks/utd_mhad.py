"""UTD-MHAD as a user's own folder: FedAvg over its training subjects, against pooled logistic regression.

python -m benchmarks.utd_mhad --data Skeleton.zip [--validation] [--seeds 0 1 2] [--set KEY=VALUE]...

UTD-MHAD: Chen, Jafari and Kehtarnavaz, ICIP 2015. Odd subjects train, and even ones are the test.
"""

import argparse
import csv
import io
import re
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import loadmat
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import fedgraph
from fedgraph.config import load_config
from fedgraph.data.federated import FederatedData, load_federated_data
from fedgraph.data.files.tree import FileTree

BASELINE_FRAMES = 32

_CLIP_NAME = re.compile(r"a(?P<action>\d+)_s(?P<subject>\d+)_t\d+_skeleton\.mat")


def export_folder(download: Path, folder: Path) -> None:
    """Write what a user would: one `.npy` of (frames, joints, 3) per clip, and `clips.csv`."""
    with FileTree(download) as tree, (folder / "clips.csv").open("w", newline="") as manifest:
        rows = csv.writer(manifest)
        rows.writerow(["path", "label", "subject", "split"])
        for file in tree.files():
            if clip := _CLIP_NAME.fullmatch(file.name):
                name = file.name.replace(".mat", ".npy")
                np.save(folder / name, loadmat(io.BytesIO(file.read()))["d_skel"].transpose(2, 0, 1))
                side = "train" if int(clip["subject"]) % 2 else "test"
                rows.writerow([name, f"action{clip['action']}", clip["subject"], side])


def logistic_regression(data: FederatedData) -> float:
    """The accuracy of a linear model that sees all training clips, hip-centred and resampled."""

    def features(clips: np.ndarray) -> np.ndarray:
        rows = []
        for index in clips:
            clip = data.store.clip(index)[0]
            frames = clip[np.linspace(0, len(clip) - 1, BASELINE_FRAMES).round().astype(int)]
            rows.append(np.nan_to_num(frames - frames[:, data.layout.indices(["pelvis"])]).ravel())
        return np.stack(rows)

    train = np.concatenate([client.train for client in data.clients])
    test = np.concatenate([client.test for client in data.clients])
    classifier = make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000))
    classifier.fit(features(train), data.store.labels[train])
    return float(classifier.score(features(test), data.store.labels[test]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="Skeleton.zip, or its folder")
    parser.add_argument("--validation", action="store_true", help="score a training subject, not the test")
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--set", action="append", default=[], dest="settings", metavar="KEY=VALUE")
    arguments = parser.parse_args()
    settings = ["report=false", f"data.validation={arguments.validation}".lower(), *arguments.settings]
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        export_folder(arguments.data, folder)
        options: dict[str, Any] = {"dataset": "folder", "data": folder, "layout": "utd20"}
        data = load_federated_data(load_config(None, settings, **options).data, seed=0)
        print("model,seed,accuracy,seconds")
        print(f"pooled logistic regression,,{logistic_regression(data):.4f},", flush=True)
        for seed in arguments.seeds:
            out = folder / f"run{seed}"
            summary = fedgraph.run(method="fedavg", seed=seed, settings=settings, out=out, **options).summary
            print(f"fedavg,{seed},{summary['accuracy']['weighted']:.4f},{summary['seconds']:.0f}", flush=True)


if __name__ == "__main__":
    main()
