"""A client as the server knows it, and the clips that it holds."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
from torch_geometric.data import Batch

from fedgraph.data.body.descriptors import DESCRIPTORS


@dataclass(frozen=True)
class Client:
    """All that the server knows of a client.

    Attributes:
        index: Its place in the client order.
        first_round: Later than 1 for a real site that joined a run under way.
    """

    index: int
    name: str
    train_clips: int
    test_clips: int
    first_round: int = 1

    @property
    def unseen(self) -> bool:
        """Whether it never trains, and is only scored."""
        return self.train_clips == 0


def _undescribed(clips: np.ndarray) -> np.ndarray:
    return np.full((len(clips), len(DESCRIPTORS)), np.nan)


@dataclass(frozen=True)
class ClientData:
    """One client's clips, as indices into `labels`, `subjects` and `load`.

    Attributes:
        support: Labelled clips that an unseen client may adapt on. They are not scored.
        load: Makes a batch, augmented if it is given a random stream.
        load_crops: Makes the batches whose logits are averaged in scoring. By default, `load`'s one.
        sources: The file of each clip, if the clips come from files.
        describe: Gives `describe_clips` of some clips, for calibration. By default, nothing is measured.
        subject_count: Its training subjects. One who is at several clients counts by their share of clips.
    """

    client: Client
    train: np.ndarray
    test: np.ndarray
    support: np.ndarray
    labels: np.ndarray
    subjects: Sequence[str]
    load: Callable[[np.ndarray, np.random.Generator | None], Batch]
    load_crops: Callable[[np.ndarray], list[Batch]] | None = None
    sources: Sequence[str] = ()
    describe: Callable[[np.ndarray], np.ndarray] = _undescribed
    subject_count: float = 0.0
