"""Real runs that take a fraction of a second: a tiny model on a folder of tiny recordings."""

import json
import os
import signal
import time
from pathlib import Path

import numpy as np
from torch import nn

from fedgraph.methods.fedavg import FedAvg
from fedgraph.models.base import SkeletonModel

FRAMES, JOINTS, WIDTH, CLASSES, ROUNDS = 2, 17, 8, 3, 4
#: Training clips. The last site is an unseen client.
SITES = {"north": 9, "south": 6, "east": 12, "west": 6, "guest": 0}
SETTINGS = {
    "preprocess.frames": FRAMES,
    "preprocess.normalise": "none",
    # So that a checkpoint holds clients that trained in its round, and clients that did not.
    "federation.participation": 0.75,
    "federation.support_fraction": 0.4,
    "report": False,
}
#: Under these, every phase of a method begins within `ROUNDS`.
EARLY = {"fedclar": {"cluster_round": 2, "clusters": 2}, "cf-stgat": {"interval": 2}}


class Model(SkeletonModel):
    def __init__(self, *args, **kwargs):
        super().__init__(*args, **kwargs)
        if os.environ.get("TOY_FAULT") == "hang while loading" and os.getpid() != os.getsid(0):
            time.sleep(3600)
        self.embed = nn.Linear(FRAMES * JOINTS * 3, WIDTH)
        self.rest = nn.Sequential(nn.BatchNorm1d(WIDTH), nn.Tanh(), nn.Dropout(0.2))
        self.classifier = nn.Linear(WIDTH, self.num_classes)

    def features(self, batch):
        return self.rest(self.embed(self.clips(batch).flatten(1)))

    def attention_heads(self, state):
        return {"embed.weight": state["embed.weight"].reshape(2, -1)}


class Witness(FedAvg):
    """Records which process trained each client."""

    def train(self, trainer, message, state):
        trainer.record["pid"] = os.getpid()
        return super().train(trainer, message, state)


class Faulty(FedAvg):
    """From round 2 on, whoever trains client `north` does what TOY_FAULT says."""

    def train(self, trainer, message, state):
        fault = os.environ.get("TOY_FAULT")
        if fault and trainer.round_number > 1 and trainer.client.name == "north":
            print(f"fault in pid {os.getpid()}", flush=True)
            if fault == "hang":
                time.sleep(3600)
            elif fault == "dawdle":
                for _ in trainer.batches(epochs=6, purpose="dawdling"):
                    time.sleep(1)
            elif fault == "raise":
                raise ZeroDivisionError("a bug in the method")
            else:
                os.kill(os.getpid(), signal.Signals[fault])
        return super().train(trainer, message, state)


def write_recordings(folder):
    rng = np.random.default_rng(0)
    poses = rng.normal(size=(CLASSES, JOINTS, 3))
    rows = ["path,label,subject,site,split"]
    folder.mkdir(exist_ok=True)
    for site, train_clips in SITES.items():
        for number, split in enumerate(["train"] * train_clips + ["test"] * 6):
            label = number % CLASSES
            np.save(folder / f"{site}{number}.npy", poses[label] + rng.normal(size=(8, JOINTS, 3)))
            rows.append(f"{site}{number}.npy,pose{label},{site}-{split},{site},{split}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return folder


def toy_arguments(recordings, out, method="apfl", *more):
    """A whole `fedgraph run` command. Flags in `more` win."""
    settings = SETTINGS | {f"method.{key}": value for key, value in EARLY.get(method, {}).items()}
    name = method if isinstance(method, str) else f"{method.__module__}:{method.__name__}"
    flags = {"method": name, "model": f"{__name__}:Model", "backend": "reference", "device": "cpu"}
    flags |= {"dataset": "folder", "data": recordings, "layout": "coco17", "clients-by": "site"}
    flags |= {"rounds": ROUNDS, "threads": 1, "out": out}
    return [
        "run",
        *(f"--{flag}={value}" for flag, value in flags.items()),
        *(f"--set={key}={value}" for key, value in settings.items()),
        *map(str, more),
    ]


def summary_of(out):
    return json.loads(Path(out, "summary.json").read_text())


def result_of(out):
    """All of a finished run that must not depend on its workers or its interruptions."""
    summary = summary_of(out)
    for key in ("seconds", "workers", "resumed_from_round"):
        del summary[key]
    return summary, Path(out, "metrics.jsonl").read_text()


def result_of_extended(out, first_end):
    """`result_of`, less the traffic of the calibration that was made when the run first ended."""
    summary, metrics = result_of(out)
    records = [json.loads(line) for line in metrics.splitlines()]
    traffic = records[first_end - 1]["bytes"].pop("calibrate")
    for client in summary["clients"]:
        for direction, size in traffic.get(client["name"], {}).items():
            client[f"bytes_{direction}"] -= size
    return summary, "".join(f"{json.dumps(record)}\n" for record in records)
