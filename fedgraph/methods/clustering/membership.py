"""The clients' clusters, and the records of them that the report draws."""

from collections.abc import Mapping, Sequence
from statistics import fmean, pstdev

import numpy as np

from fedgraph.methods import Client, Payload

#: The cluster of each client that has one, by `client_key(client)`.
Membership = dict[str, int]

_MOST_CLUSTERS_BY_DEFAULT = 4


def client_key(client: Client) -> str:
    """The client's key in a state, whose keys must be text."""
    return str(client.index)


def default_clusters(training_clients: int) -> int:
    """Half the training clients, rounded up, and at most 4."""
    return min(_MOST_CLUSTERS_BY_DEFAULT, max((training_clients + 1) // 2, 1))


def membership_record(
    membership: Membership, clusters: int, clients: Sequence[Client], reclustered: bool
) -> Payload:
    """The keys `membership`, `cluster_sizes` and `reclustered`, for `Round.record`."""
    labels = list(membership.values())
    return {
        "membership": {
            each.name: membership[client_key(each)] for each in clients if client_key(each) in membership
        },
        "cluster_sizes": [labels.count(cluster) for cluster in range(clusters)],
        "reclustered": reclustered,
    }


def transition_counts(before: Mapping[str, int], after: Mapping[str, int], clusters: int) -> np.ndarray:
    """How many of the clients that are in both went from the row's cluster to the column's."""
    counts = np.zeros((clusters, clusters), dtype=np.int64)
    for key in before.keys() & after.keys():
        counts[before[key], after[key]] += 1
    return counts


def track_stability(
    history: Payload, before: Membership, after: Membership, clusters: int
) -> tuple[Payload, Payload]:
    """Compare two clusterings whose labels are matched, over the clients that are in both.

    Returns:
        `history`, which starts as `{}`, with this comparison added; and what to record.
    """
    common = [key for key in after if key in before]
    if not common:
        return history, {}
    from sklearn.metrics import adjusted_rand_score

    counts = transition_counts(before, after, clusters)
    latest = {
        "ari": float(adjusted_rand_score([before[key] for key in common], [after[key] for key in common])),
        "churn": sum(before[key] != after[key] for key in common) / len(common),
    }
    series = {name: [*history.get(name, []), value] for name, value in latest.items()}
    total = counts + np.array(history.get("counts", 0))
    overall = {name: {"mean": fmean(values), "std": pstdev(values)} for name, values in series.items()}
    record = latest | {"transition": counts.tolist(), "stability": overall | {"transition": _by_row(total)}}
    return series | {"counts": total.tolist()}, record


def _by_row(counts: np.ndarray) -> list[list[float]]:
    return (counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)).tolist()
