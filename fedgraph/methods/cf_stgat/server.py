"""The server's work in one round of CF-STGAT."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import numpy as np

from fedgraph.methods import Client, Payload, Reply, Round, Task, Weights
from fedgraph.methods.cf_stgat.cluster_state import ClusterState, Descriptors, centroids_of
from fedgraph.methods.cf_stgat.clustering import embed
from fedgraph.methods.cf_stgat.descriptors import describe
from fedgraph.methods.cf_stgat.fusion import adaptive_gamma, disagreement, fuse, similarities
from fedgraph.methods.cf_stgat.settings import CFSTGATSettings
from fedgraph.methods.clustering import ClusterMeans, Membership, client_key, membership_record
from fedgraph.methods.common import buffered
from fedgraph.training.seeding import derive_seed


def first_state(model: Weights) -> Payload:
    """The reference model w_G, each cluster's model, the `ClusterState`, and the state of fusion."""
    return {
        "model": model,
        "models": [model],
        "roster": vars(ClusterState()),
        "weighing": None,
        "disagreements": [],
    }


def model_for(state: Payload, client: Client) -> Weights:
    """Its cluster's model, or w_G if it has no cluster."""
    cluster = state["roster"]["membership"].get(client_key(client))
    return state["model"] if cluster is None else state["models"][cluster]


@dataclass
class Aggregation:
    """One round's aggregation. It holds the replies' descriptors and sums, and never the replies."""

    settings: CFSTGATSettings
    task: Task
    state: Payload
    this_round: Round
    _descriptors: Descriptors = field(default_factory=dict)
    _labels: Membership = field(default_factory=dict)
    _sums: ClusterMeans = field(default_factory=ClusterMeans)

    def next_state(self, replies: Iterator[Reply]) -> Payload:
        settings, state, number = self.settings, self.state, self.this_round.number
        clusters = ClusterState(**state["roster"])
        if due := self._clustering_is_due(clusters):
            # Models are averaged under the new membership, which needs every descriptor first.
            with buffered(self._described(replies)) as reread:
                seed = derive_seed(self.task.seed, number, "k-means")
                clusters, stability = clusters.reclustered(self._descriptors, settings, number, seed)
                self._add(reread, clusters)
            self.this_round.record.update(stability)
        else:
            self._add(self._described(replies), clusters)
        clusters = clusters.with_members(self._labels, self._descriptors)
        if settings.absent == "last-known":
            clusters = clusters.with_last_known(self._descriptors)

        count = len(clusters.centroids)
        means = self._sums.result(state["models"] + [state["model"]] * (count - len(state["models"])))
        fusion_weights = self._reused_fusion_weights() if settings.between == "reuse" and not due else None
        fusion_weights = fusion_weights or self._fusion_weights(count)
        disagreements = state["disagreements"]
        if settings.adaptive and clusters.clustered_in:
            latest = disagreement(means, fusion_weights["alpha"], state["model"], self.task.names.parameters)
            disagreements = [*disagreements, latest]
        gamma = adaptive_gamma(settings.gamma, disagreements) if disagreements else settings.gamma
        if not settings.fusion or (settings.between == "skip" and not due):
            gamma = 0.0
        reference, models = fuse(means, fusion_weights["alpha"], gamma)

        membership = membership_record(clusters.membership, count, self.this_round.clients, due)
        self.this_round.record.update(membership | fusion_weights | {"gamma": gamma})
        return {
            "model": reference,
            "models": models,
            "roster": vars(clusters),
            "weighing": fusion_weights if due else state["weighing"],
            "disagreements": disagreements,
        }

    def _clustering_is_due(self, clusters: ClusterState) -> bool:
        """If nobody replied in a clustering round, the next round clusters instead."""
        since_first = self.this_round.number - (self.settings.first_round or self.settings.interval)
        scheduled = self.this_round.number - since_first % self.settings.interval
        return self.settings.clustering and since_first >= 0 and scheduled > clusters.clustered_in

    def _described(self, replies: Iterable[Reply]) -> Iterator[Reply]:
        for reply in replies:
            trained, sent = reply.payload["model"], model_for(self.state, reply.client)
            descriptor = describe(self.settings.descriptor, self.task.template, trained, sent)
            self._descriptors[client_key(reply.client)] = descriptor
            yield reply

    def _add(self, replies: Iterable[Reply], clusters: ClusterState) -> None:
        for reply in replies:
            key = client_key(reply.client)
            cluster = clusters.membership.get(key)
            if cluster is None:
                cluster = clusters.nearest_cluster(self._descriptors[key], self.settings.zscore)
            self._labels[key] = cluster
            self._sums.add(cluster, reply)

    def _fusion_weights(self, count: int) -> Payload:
        """sₖ and αₖ. A cluster without a reply has no sₖ, and αₖ = 0."""
        labels = list(self._labels.values())
        present = sorted(set(labels))
        size_of = labels.count if self.settings.size == "clients" else self._sums.clips
        sizes = np.array([size_of(k) for k in present], dtype=np.float64)
        scores = self._similarities(sizes)
        similarity = dict(zip(present, scores.tolist(), strict=True))
        alpha = dict(zip(present, (sizes * scores / (sizes * scores).sum()).tolist(), strict=True))
        return {
            "similarity": [similarity.get(k) for k in range(count)],
            "alpha": [alpha.get(k, 0.0) for k in range(count)],
        }

    def _similarities(self, sizes: np.ndarray) -> np.ndarray:
        settings, rows = self.settings, self._descriptors
        if settings.similarity == "none" or len(sizes) == 1:
            return np.ones_like(sizes)
        if settings.similarity == "pca":
            points = embed(np.stack(list(rows.values())), settings.zscore, settings.variance)
            rows = dict(zip(rows, points, strict=True))
        centroids = np.stack(list(centroids_of(self._labels, rows).values()))
        # PCA centres the points, so there the weighted prototype would be exactly zero.
        prototype = np.average(centroids, axis=0, weights=sizes if settings.similarity == "raw" else None)
        return similarities(centroids, prototype, settings.negative)

    def _reused_fusion_weights(self) -> Payload | None:
        """The last clustering's sₖ, and its αₖ over the clusters that replied. None if all are 0."""
        kept = self.state["weighing"]
        alphas = [
            alpha if self._sums.clips(k) else 0.0 for k, alpha in enumerate(kept["alpha"] if kept else [])
        ]
        return kept | {"alpha": [alpha / sum(alphas) for alpha in alphas]} if any(alphas) else None
