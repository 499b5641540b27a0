"""Each subject's mean loss under a finished run's model, and whether the run trained on them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import nn

from fedgraph.data.federated import load_federated_data
from fedgraph.data.formats.common.files import fold
from fedgraph.data.partition.clients import ClientSplit
from fedgraph.errors import InputError
from fedgraph.runs.clients import client_data, divide_clips
from fedgraph.runs.saved_run import SavedRun
from fedgraph.training.client import ClientData

_BATCH_SIZE = 64


@dataclass(frozen=True)
class SubjectLosses:
    """The mean loss of each subject who has training clips, and of each who has only test clips."""

    members: list[float]
    others: list[float]


def stored_clients(run: SavedRun, path: Path | None) -> list[ClientData]:
    """The run's clients with their clips, read again from `path` or from where the run found them."""
    config, setup = run.config, run.setup
    if "clips" not in setup.fingerprints:
        raise InputError(f"{run.path} is a coordinator's run, and has no clips. Audit a site's run folder.")
    wanted = config.data if path is None else replace(config.data, path=str(path))
    data = load_federated_data(wanted, config.seed).narrowed(run.layout)
    # A site's run has one client, which is the data's client of that name or else all of the data.
    splits = [split for split in data.clients if split.name in run.client_names] or data.clients
    # A site's classes are numbered as in the run, and under differential privacy it leaves out any others.
    known = {fold(name): number for number, name in enumerate(run.classes)}
    labels = np.array([known.get(fold(name), -1) for name in data.classes])[data.store.labels]
    splits = [
        ClientSplit(name, *(clips[labels[clips] >= 0] for clips in (split.train, split.test)))
        for split, name in zip(splits, run.client_names, strict=False)
    ]
    divided = [divide_clips(config, split, index) for index, split in enumerate(splits)]
    same_counts = [clips.client for clips in divided] == setup.clients
    if data.store.fingerprint != setup.fingerprints["clips"] or not same_counts:
        raise InputError(
            f"{data.config.path} does not hold the clips that {run.path} was trained on. "
            "Pass those clips with --data PATH."
        )
    return [replace(each, labels=labels) for each in client_data(config, data.store, divided)]


def subject_losses(clients: list[ClientData], models: dict[str, nn.Module]) -> SubjectLosses:
    """Score the clips of the clients in `models`, each with the model given there."""
    trained = {data.subjects[clip] for data in clients for clip in data.train}
    members: dict[str, list[float]] = defaultdict(list)
    others: dict[str, list[float]] = defaultdict(list)
    for data in clients:
        if data.client.name not in models:
            continue
        # A test clip of someone who was trained on belongs to neither side.
        unseen = np.array([clip for clip in data.test if data.subjects[clip] not in trained], dtype=np.int64)
        for clips, by_subject in ((data.train, members), (unseen, others)):
            for clip, loss in zip(clips, _losses(models[data.client.name], data, clips), strict=True):
                by_subject[data.subjects[clip]].append(loss)
    # Clips without a subject id cannot be grouped by person.
    return SubjectLosses(*([fmean(side[name]) for name in side if name] for side in (members, others)))


@torch.no_grad()
def _losses(model: nn.Module, data: ClientData, clips: np.ndarray) -> list[float]:
    losses = []
    for start in range(0, len(clips), _BATCH_SIZE):
        batch = clips[start : start + _BATCH_SIZE]
        labels = torch.as_tensor(data.labels[batch], dtype=torch.long)
        # In single precision, the losses of confident clips would tie at 0.
        logits = model(data.load(batch, None)).double()
        losses += nn.functional.cross_entropy(logits, labels, reduction="none").tolist()
    return losses
