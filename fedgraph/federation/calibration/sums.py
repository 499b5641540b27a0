"""A model's results on a client's training clips, as sums.

A model is nearly always right about the clips that it was trained on, so they cannot show how sure it should
be. Each is therefore augmented and moved by part of the difference between two people who do one activity:

    x′ = augment(x) + ½ (a − b).
"""

import math
from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Batch

from fedgraph.federation.calibration.fit import TEMPERATURES
from fedgraph.federation.calibration.measures import MEASURES, measure_clips
from fedgraph.federation.payload import Payload
from fedgraph.training.client import ClientData

_SHARE_OF_DIFFERENCE = 0.5
# A large client uses a sample of its clips. A small one varies each several times.
_MOST_CLIPS, _FEWEST_DRAWS, _MOST_REPEATS = 512, 192, 4


def training_sums(
    data: ClientData,
    model: Callable[[Batch], Tensor],
    allowed: np.ndarray,
    rng: np.random.Generator,
    batch_size: int,
) -> Payload:
    """The sums of `SUM_SHAPES`, in which each training clip counts once.

    Args:
        model: Gives the logits of a batch, on the CPU.
        allowed: The classes that the model chooses among, in order.
    """
    sample = rng.permutation(data.train)[:_MOST_CLIPS]
    repeats = min(math.ceil(_FEWEST_DRAWS / len(sample)), _MOST_REPEATS)
    clips = np.tile(sample, repeats)
    triples = np.stack([clips, *_pairs(data, sample, len(clips), rng)])
    batches = np.split(triples, range(batch_size, len(clips), batch_size), axis=1)
    logits = torch.cat([model(_varied(data, batch, rng)) for batch in batches]).double()[:, allowed]

    labels = np.searchsorted(allowed, data.labels[clips])
    true = logits[torch.arange(len(clips)), labels]
    losses = [((logits / each).logsumexp(dim=1) - true / each).sum() for each in TEMPERATURES]
    measured = measure_clips(logits, np.tile(data.describe(sample), (repeats, 1)))
    histograms = np.stack([measure.histogram(measured[name]) for name, measure in MEASURES.items()])
    weight = len(data.train) / len(clips)
    return {
        "subjects": torch.tensor(data.subject_count, dtype=torch.float64),
        "losses": weight * torch.stack(losses).clamp(min=0),
        "histograms": torch.from_numpy(weight * histograms),
    }


def _pairs(data: ClientData, clips: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Random pairs of one class and two subjects. Where a class has one subject, any other clip will do."""
    labels, subjects = data.labels[clips], np.array([data.subjects[clip] for clip in clips])
    firsts = rng.integers(len(clips), size=count)
    seconds = []
    for first in firsts:
        mates = clips[(labels == labels[first]) & (subjects != subjects[first])]
        seconds.append(rng.choice(mates if len(mates) else clips))
    return [clips[firsts], np.array(seconds)]


def _varied(data: ClientData, triples: np.ndarray, rng: np.random.Generator) -> Batch:
    clips, firsts, seconds = triples
    batch, first, second = data.load(clips, rng), data.load(firsts, None).x, data.load(seconds, None).x
    # Zeros are an absent person, who must neither appear nor count as a difference.
    is_present = (batch.x != 0) & (first != 0) & (second != 0)
    batch.x = batch.x + _SHARE_OF_DIFFERENCE * (first - second) * is_present
    return batch
