"""Calibration error and unknown clips on Kinder-Gator, with all its classes and with ten left out.

    python -m benchmarks.calibration --data KINDER_GATOR [--validation] [--method fedavg] [--out FOLDER]

Repeating the command reuses its runs.
"""

import argparse
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch

import fedgraph
from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Floats
from fedgraph.data.federated import FederatedData, load_federated_data
from fedgraph.prediction.results import Scores
from fedgraph.runs.class_metrics import class_metrics
from fedgraph.runs.predictions import calibration_error

CLASSES_LEFT_OUT = 10
SETTINGS: dict[str, object] = {"report": False, "federation.score_every": 1000, "federation.calibrate": True}

_rng = np.random.default_rng(0)
#: Each makes something that should be unknown from a held-out clip.
ODD_CLIPS: dict[str, Callable[[Floats], Floats]] = {
    "Gaussian noise": lambda clip: _rng.normal(size=clip.shape),
    "uniform noise in the clip's range": lambda clip: _rng.uniform(
        np.nanmin(clip, axis=(0, 1, 2)), np.nanmax(clip, axis=(0, 1, 2)), clip.shape
    ),
    "random walks": lambda clip: 0.05 * _rng.normal(size=clip.shape).cumsum(axis=1),
    "shuffled joints": lambda clip: _rng.permutation(clip, axis=2),
    "upside down": lambda clip: clip * (-1, -1, 1),
    "a single frame": lambda clip: clip[:, clip.shape[1] // 2, None],
    "a frame, repeated": lambda clip: clip[:, clip.shape[1] // 2, None].repeat(clip.shape[1], axis=1),
}


def scores_of(run: Path, data: FederatedData, change: Callable[[Floats], Floats] = np.asarray) -> Scores:
    """Of the held-out clips, each by its own client's model."""
    parts = []
    for client in data.clients:
        clips = (change(data.store.clip(int(index))).astype(np.float32) for index in client.test)
        parts.append(fedgraph.load(run, client.name, "fused").score_clips(clips, len(client.test)))
    probabilities = np.concatenate([part.probabilities for part in parts])
    reasons = np.concatenate([part.reasons for part in parts if part.reasons is not None])
    return Scores(parts[0].classes, parts[0].allowed, probabilities, reasons)


def all_classes(run: Path, data: FederatedData) -> None:
    saved = fedgraph.load(run, data.clients[0].name).run
    assert saved.predictions is not None
    assert saved.summary is not None
    held_out = saved.predictions
    raw = torch.from_numpy(held_out.logits).softmax(dim=1).amax(dim=1).numpy()
    print(f"{len(raw)} held-out clips, accuracy {held_out.correct.mean():.1%}")
    print(f"temperatures: {np.unique(held_out.temperatures).round(2)}")
    print(f"calibration error, raw: {calibration_error(raw, held_out.correct):.3f}")
    print(f"calibration error: {saved.summary['calibration_error']:.3f}")
    confidence = held_out.probabilities.max(axis=1)
    by_chance = [calibration_error(confidence, _rng.random(len(raw)) < confidence) for _ in range(1000)]
    print(f"calibration error of exact probabilities, on so few clips: {np.mean(by_chance):.3f}")
    print(f"unknown, held-out clips: {saved.summary['unknown_share']:.1%}")
    for name, change in ODD_CLIPS.items():
        known = scores_of(run, data, change).known
        print(f"unknown, {name}: {(~known).sum()} of {len(known)}")


def write_without(data: FederatedData, left_out: np.ndarray, folder: Path) -> None:
    """The clips of the other classes, as a folder data set with the same sites and split."""
    folder.mkdir(parents=True, exist_ok=True)
    store, rows = data.store, ["path,label,subject,site,split"]
    for client in data.clients:
        for side, clips in (("train", client.train), ("test", client.test)):
            for index in clips[~np.isin(store.labels[clips], left_out)]:
                np.save(folder / f"{index}.npy", store.clip(index))
                label, subject = data.classes[store.labels[index]], store.subjects[index]
                rows.append(f"{index}.npy,{label},{subject},{client.name},{side}")
    (folder / "clips.csv").write_text("\n".join(rows))


def new_classes(run: Path, data: FederatedData, left_out: np.ndarray) -> None:
    scores = scores_of(run, data)
    is_new = np.isin(data.store.labels[np.concatenate([client.test for client in data.clients])], left_out)
    print(f"left out: {', '.join(data.classes[index] for index in left_out)}")
    print(f"unknown, the {is_new.sum()} clips of those: {(~scores.known[is_new]).mean():.1%}")
    print(f"unknown, the {(~is_new).sum()} others: {(~scores.known[~is_new]).mean():.1%}")
    # Up to the temperature, this is the centred top logit that the limit applies to.
    logits = np.log(scores.probabilities)
    familiarity = {"top logit": logits.max(axis=1) - logits.mean(axis=1), "probability": logits.max(axis=1)}
    for name, values in familiarity.items():
        _, new = class_metrics(np.eye(2, dtype=int), is_new.astype(int), np.stack([values, -values], axis=1))
        print(f"AUC of the {name}: {new.auc:.3f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--validation", action="store_true", help="Score training subjects, not the test's.")
    parser.add_argument("--method", default="fedavg")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--out", type=Path, default=Path("runs/calibration"))
    options = parser.parse_args()
    out = options.out / f"{options.method}-{'validation' if options.validation else 'test'}-{options.seed}"
    torch.set_num_threads(1)

    def train(name: str, settings: dict[str, object], **source: object) -> Path:
        chosen = {"method": options.method, "seed": options.seed, "threads": 1, **source}
        return fedgraph.run(settings=settings, out=out / name, resume=True, **chosen).path

    config = DataConfig("kinder-gator", str(options.data), validation=options.validation)
    data = load_federated_data(config, options.seed)
    settings = SETTINGS | {"data.validation": options.validation}
    all_classes(train("all", settings, dataset="kinder-gator", data=options.data), data)

    left_out = np.sort(np.random.default_rng(options.seed).permutation(len(data.classes))[:CLASSES_LEFT_OUT])
    write_without(data, left_out, out / "clips")
    run = train("fewer", SETTINGS, dataset="folder", data=out / "clips", layout=data.layout.name)
    new_classes(run, data, left_out)


if __name__ == "__main__":
    main()
