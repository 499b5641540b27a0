"""Bottom-up clustering by the cosine between groups' weighted means, a linkage that SciPy lacks."""

from collections.abc import Sequence

import numpy as np
from threadpoolctl import threadpool_limits


def agglomerate(
    vectors: np.ndarray, weights: Sequence[float], threshold: float, fewest: int = 1
) -> tuple[list[list[int]], list[float]]:
    """Merge the most similar two groups until `fewest` are left or their cosine is below `threshold`.

    Returns:
        The groups, as rows of `vectors`; and the cosine of each merge.
    """
    # A weighted sum points the same way as the mean, and sums' inner products simply add on a merge.
    sums = vectors * np.asarray(weights, dtype=np.float64)[:, None]
    with threadpool_limits(1):
        products = sums @ sums.T
    groups = [[row] for row in range(len(vectors))]
    merges: list[float] = []
    while len(groups) > fewest:
        norms = np.sqrt(products.diagonal().clip(min=0))
        norms[norms == 0] = 1
        cosines = (products / np.outer(norms, norms)).clip(-1, 1)
        np.fill_diagonal(cosines, -np.inf)
        kept, removed = sorted(divmod(int(cosines.argmax()), len(groups)))
        if cosines[kept, removed] < threshold:
            break
        merges.append(float(cosines[kept, removed]))
        products[kept] += products[removed]
        products[:, kept] += products[:, removed]
        products = np.delete(np.delete(products, removed, axis=0), removed, axis=1)
        groups[kept] = sorted(groups[kept] + groups.pop(removed))
    return groups, merges
