"""Parts that the clustered methods share."""

from fedgraph.methods.clustering.agglomeration import agglomerate
from fedgraph.methods.clustering.cluster_means import ClusterMeans
from fedgraph.methods.clustering.membership import (
    Membership,
    client_key,
    default_clusters,
    membership_record,
    track_stability,
    transition_counts,
)

__all__ = [
    "ClusterMeans",
    "Membership",
    "agglomerate",
    "client_key",
    "default_clusters",
    "membership_record",
    "track_stability",
    "transition_counts",
]
