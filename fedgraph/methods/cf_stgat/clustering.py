"""Clusters descriptors by z-score, PCA and K-means (the paper's equation 6).

Descriptors are the rows of an array. The libraries run on one thread, so that results do not depend on
the machine's number of cores.
"""

import numpy as np
from threadpoolctl import threadpool_limits

_RESTARTS = 10


def feature_scale(descriptors: np.ndarray, axis: int = 0) -> np.ndarray:
    """1 / the standard deviation along `axis`, and 0 where all values are equal."""
    deviation = descriptors.std(axis=axis, keepdims=True)
    varies = (np.ptp(descriptors, axis=axis, keepdims=True) > 0) & (deviation > 0)
    return np.divide(1, deviation, out=np.zeros_like(deviation), where=varies)


def standardise(descriptors: np.ndarray, zscore: str, scale: np.ndarray | None = None) -> np.ndarray:
    """Z-scores with centred columns. By feature, `scale` may give an earlier round's `feature_scale`."""
    if zscore == "client":
        scores = (descriptors - descriptors.mean(axis=1, keepdims=True)) * feature_scale(descriptors, axis=1)
        return (scores - scores.mean(axis=0)) * (np.ptp(scores, axis=0) > 0)
    return (descriptors - descriptors.mean(axis=0)) * (feature_scale(descriptors) if scale is None else scale)


def embed(descriptors: np.ndarray, zscore: str, variance: float) -> np.ndarray:
    """The z-scores on the fewest principal components that hold the share `variance` of their variance."""
    from sklearn.decomposition import PCA

    scores = standardise(descriptors, zscore)
    if not scores.any():
        return np.zeros((len(scores), 1))
    with threadpool_limits(1):
        pca = PCA(svd_solver="full")  # a thin SVD, whatever the descriptors' length
        points = pca.fit_transform(scores)
    return points[:, : np.searchsorted(np.cumsum(pca.explained_variance_ratio_), variance) + 1]


def cluster(descriptors: np.ndarray, clusters: int, zscore: str, variance: float, seed: int) -> list[int]:
    """Each row's cluster, numbered in order of appearance. There are no more than distinct descriptors."""
    from sklearn.cluster import KMeans

    points = embed(descriptors, zscore, variance)
    distinct = min(len({row.tobytes() for row in rows}) for rows in (descriptors, points))
    with threadpool_limits(1):
        kmeans = KMeans(min(clusters, distinct), n_init=_RESTARTS, random_state=seed % 2**32)
        labels = kmeans.fit_predict(points).tolist()
    order = list(dict.fromkeys(labels))
    return [order.index(label) for label in labels]


def nearest(descriptor: np.ndarray, centroids: np.ndarray, zscore: str, scale: np.ndarray) -> int:
    """The row of `centroids` that is closest in z-scores, so that the features' units do not matter."""
    own, *others = standardise(np.vstack([descriptor, centroids]), zscore, scale)
    return int(np.linalg.norm(others - own, axis=1).argmin())
