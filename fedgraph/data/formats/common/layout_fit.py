"""Noticing joints in the wrong order, which their number alone cannot show."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names

# The closest pair of shipped layouts is utd20 and ucla20, where real clips give ratios of 0.48 to 0.62.
_CLEARLY_SHORTER = 0.65
_FRAMES_USED = 16


def misfit_notices(clip: Floats, layout: Layout) -> list[str]:
    """A warning if another layout joins the points of (persons, frames, joints, 3) with far shorter bones."""
    if layout.name not in layout_names():
        return []
    poses = clip[:, :: -(-clip.shape[1] // _FRAMES_USED)].astype(np.float64)
    own = _mean_square_bone(poses, layout)
    others = [other for other in map(get_layout, layout_names()) if other.num_joints == layout.num_joints]
    best = min(others, key=lambda other: _mean_square_bone(poses, other), default=layout)
    if not _mean_square_bone(poses, best) < _CLEARLY_SHORTER * own < np.inf:
        return []
    return [
        f"Joints that were read as {layout.name} look more like {best.name}. "
        f"Check with `fedgraph data show`, and if so pass --layout {best.name}."
    ]


def _mean_square_bone(poses: Floats, layout: Layout) -> float:
    first, second = np.array(layout.bones).T
    squares = np.square(poses[..., first, :] - poses[..., second, :]).sum(axis=-1)
    seen = squares[np.isfinite(squares)]
    return float(seen.mean()) if len(seen) else np.inf
