"""Fast summaries of poses with missing joints. NumPy's `nanmedian` takes longer than reading a clip."""

import numpy as np

from fedgraph.data.arrays import Floats


def some_frames(poses: Floats, count: int) -> Floats:
    """Up to `count` evenly spaced rows of `poses`, as float64."""
    return poses[:: max(-(-len(poses) // count), 1)].astype(np.float64)


def quantile(values: Floats, share: float = 0.5) -> Floats:
    """The value at that share of the sorted last axis, without its NaN. NaN where there is nothing else."""
    rows = np.sort(values.reshape(-1, values.shape[-1]))
    ranks = (share * ((rows == rows).sum(axis=1) - 1)).astype(np.intp)
    return rows[np.arange(len(rows)), ranks].reshape(values.shape[:-1])


def lengths(vectors: Floats) -> Floats:
    """The length of each vector along the last axis."""
    return np.sqrt(np.einsum("...c,...c->...", vectors, vectors))
