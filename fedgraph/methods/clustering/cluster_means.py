"""Federated averaging within each cluster."""

from collections import defaultdict
from collections.abc import Sequence

from fedgraph.methods import Reply, WeightedMean, Weights


class ClusterMeans:
    """w̄ₖ = Σ nᵢwᵢ / Σ nᵢ over the replies of each cluster k, holding only the sums."""

    def __init__(self) -> None:
        self._means: defaultdict[int, WeightedMean] = defaultdict(WeightedMean)

    def add(self, cluster: int, reply: Reply) -> None:
        self._means[cluster].add(reply.payload["model"], reply.client.train_clips)

    def clips(self, cluster: int) -> float:
        """The training clips of the clients that were added to `cluster`."""
        return self._means[cluster].total_weight if cluster in self._means else 0.0

    def result(self, before: Sequence[Weights]) -> list[Weights]:
        """Each cluster's mean. A cluster with no reply keeps its model in `before`."""
        return [self._means[k].result() if k in self._means else model for k, model in enumerate(before)]
