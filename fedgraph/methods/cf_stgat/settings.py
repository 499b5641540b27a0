"""CF-STGAT's settings: the paper's, its ablations, and the points that it leaves open."""

from dataclasses import dataclass

from fedgraph.methods import setting
from fedgraph.methods.cf_stgat.descriptors import DESCRIPTORS


@dataclass
class CFSTGATSettings:
    #: C. By default half the training clients, and at most 4.
    clusters: int | None = setting(None, at_least=1)
    #: I_c, the rounds between clusterings.
    interval: int = setting(5, at_least=1)
    #: The round at whose end the first clustering is made. By default, `interval`.
    first_round: int | None = setting(None, at_least=1)
    #: The share of the variance that PCA keeps.
    variance: float = setting(0.9, between=(0, 1), above=0)
    gamma: float = setting(0.2, between=(0, 1))
    #: Scale γ by how much the clusters disagree, against earlier rounds.
    adaptive: bool = False

    #: The ablations. Without clustering there is one cluster, and without fusion γ is 0.
    clustering: bool = True
    fusion: bool = True

    descriptor: str = setting("moments", choices=DESCRIPTORS)
    #: Standardise each feature across clients, or each client across its features.
    zscore: str = setting("feature", choices=("feature", "client"))
    #: The space of the cosine sₖ. With `none`, sₖ is 1.
    similarity: str = setting("raw", choices=("raw", "pca", "none"))
    #: sₖ is max(cos, 0), or (1 + cos)/2.
    negative: str = setting("clamp", choices=("clamp", "shift"))
    #: What Nₖ counts.
    size: str = setting("clients", choices=("clients", "clips"))
    #: Between clusterings: compute αₖ afresh, reuse the last clustering's, or do not fuse.
    between: str = setting("recompute", choices=("recompute", "reuse", "skip"))
    #: How new clusters take over old clusters' numbers.
    matching: str = setting("members", choices=("members", "centroids"))
    #: A client that misses a clustering keeps its cluster, or is clustered on its last descriptor.
    absent: str = setting("keep", choices=("keep", "last-known"))
    unseen: str = setting("reference", choices=("reference", "ensemble", "nearest"))

    #: Beyond the paper: clusters share the body, and each client keeps its own classifier.
    personal_heads: bool = False
    #: With personal heads, the epochs in which a client that has not trained fits one.
    support_epochs: int = setting(5, at_least=1)
