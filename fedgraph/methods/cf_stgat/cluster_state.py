"""The server's state of its clusters, apart from their models."""

from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from fedgraph.methods import Payload
from fedgraph.methods.cf_stgat.clustering import cluster, feature_scale, nearest
from fedgraph.methods.cf_stgat.settings import CFSTGATSettings
from fedgraph.methods.clustering import Membership, track_stability, transition_counts

Descriptors = dict[str, np.ndarray]


@dataclass(frozen=True)
class ClusterState:
    """Stored as its `vars`, under the key "roster". Before the first clustering there is one cluster.

    Attributes:
        clustered_in: The round of the last clustering, or 0.
        clustered: The labels that it gave. `membership` also has absent clients and later arrivals.
        scale: That clustering's `feature_scale`.
        centroids: The latest mean descriptor aₖ of each cluster, or None if it has never had a member.
        last_known: Each client's latest descriptor, under `absent=last-known`.
        history: As for `track_stability`.
    """

    membership: Membership = field(default_factory=dict)
    clustered_in: int = 0
    clustered: Membership = field(default_factory=dict)
    scale: Tensor | None = None
    centroids: list[Tensor | None] = field(default_factory=lambda: [None])
    last_known: dict[str, Tensor] = field(default_factory=dict)
    history: Payload = field(default_factory=dict)

    @property
    def occupied(self) -> list[int]:
        """The clusters that have members."""
        return sorted(set(self.membership.values()))

    def nearest_cluster(self, descriptor: np.ndarray, zscore: str) -> int:
        if self.scale is None:
            return 0
        occupied = self.occupied
        centroids = np.stack([np.asarray(self.centroids[k]) for k in occupied])
        return occupied[nearest(descriptor, centroids, zscore, self.scale.numpy())]

    def with_members(self, labels: Membership, descriptors: Descriptors) -> Self:
        """Put these clients in these clusters, and set each cluster's centroid to their mean."""
        centroids = list(self.centroids)
        for k, centroid in centroids_of(labels, descriptors).items():
            centroids[k] = torch.from_numpy(centroid)
        return replace(self, membership=self.membership | labels, centroids=centroids)

    def with_last_known(self, descriptors: Descriptors) -> Self:
        latest = {key: torch.from_numpy(descriptor) for key, descriptor in descriptors.items()}
        return replace(self, last_known=self.last_known | latest)

    def reclustered(
        self, descriptors: Descriptors, settings: CFSTGATSettings, number: int, seed: int
    ) -> tuple[Self, Payload]:
        """The state after the clustering of round `number`, and the record of its stability."""
        count = settings.clusters or 1
        known = {key: tensor.numpy() for key, tensor in self.last_known.items()} | descriptors
        keys = sorted(known, key=int)
        rows = np.stack([known[key] for key in keys])
        labels = dict(zip(keys, cluster(rows, count, settings.zscore, settings.variance, seed), strict=True))
        if self.clustered_in:
            before, labels = self, self._matched(labels, known, settings.matching)
        else:
            # The one cluster of the first rounds says nothing about where an absent client belongs.
            before = replace(self, membership={}, centroids=[None] * count)
        history, record = track_stability(self.history, self.clustered, labels, count)
        after, scale = before.with_members(labels, known), torch.from_numpy(feature_scale(rows))
        return replace(after, clustered_in=number, clustered=labels, scale=scale, history=history), record

    def _matched(self, labels: Membership, descriptors: Descriptors, matching: str) -> Membership:
        """`labels`, renumbered to agree best with the clusters so far."""
        from scipy.optimize import linear_sum_assignment

        new = centroids_of(labels, descriptors)
        if matching == "members":
            costs = -transition_counts(labels, self.membership, len(self.centroids))[: len(new)]
        else:
            costs = np.array(
                [[_distance(centroid, old) for old in self.centroids] for centroid in new.values()]
            )
            # A cluster number without a centroid is matched last.
            costs = np.nan_to_num(costs, nan=np.nanmax(costs) + 1)
        _, numbers = linear_sum_assignment(costs)
        return {key: int(numbers[label]) for key, label in labels.items()}


def centroids_of(labels: Membership, rows: Descriptors) -> dict[int, np.ndarray]:
    """The mean row of each cluster in `labels`, in the clusters' order."""
    return {
        k: np.mean([rows[key] for key, label in labels.items() if label == k], axis=0)
        for k in sorted(set(labels.values()))
    }


def _distance(centroid: np.ndarray, other: Tensor | None) -> float:
    return np.nan if other is None else float(np.sqrt(np.square(centroid - other.numpy()).sum()))
