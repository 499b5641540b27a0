"""Bringing the depth of MMASD's original release to the scale of its x and y.

There x and y are pixels, while z is stretched by a factor that differs from person to person.
"""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.skeleton import Layout

_LIMBS = (("shoulder", "elbow"), ("elbow", "wrist"), ("hip", "knee"), ("knee", "ankle"))
_CANDIDATES = np.geomspace(0.05, 4, 221)
_FRAMES_USED = 48
# A pose that is symmetric in depth fits every factor, so a faint pull towards a usual one breaks the tie.
_USUAL_FACTOR, _PULL = 0.45, 1e-5


def depth_factor(track: Floats, layout: Layout) -> float:
    """The factor on z that best equalises left and right limb lengths in (frames, joints, 3)."""
    poses = track[:: -(-len(track) // _FRAMES_USED)].astype(np.float64)
    lengths = []
    for side in ("left", "right"):
        upper, lower = (layout.indices([f"{side}_{limb[end]}" for limb in _LIMBS]) for end in (0, 1))
        squares = np.square(poses[:, upper] - poses[:, lower]).reshape(-1, 3)
        lengths.append(np.sqrt(squares[:, 0] + squares[:, 1] + _CANDIDATES[:, None] ** 2 * squares[:, 2]))
    left, right = lengths
    usable = (left[0] > 0) & (right[0] > 0)
    if not usable.any():
        return _USUAL_FACTOR
    mismatch = np.square(np.log(left[:, usable] / right[:, usable])).mean(axis=1)
    return float(_CANDIDATES[np.argmin(mismatch + _PULL * np.log(_CANDIDATES / _USUAL_FACTOR) ** 2)])


def correct_depth(track: Floats, layout: Layout) -> Floats:
    """One person's (frames, joints, 3), with z in pixels from their pelvis. x and y keep their place."""
    corrected = track.copy()
    corrected[..., 2] = (track[..., 2] - track[:, [layout.root], 2]) * depth_factor(track, layout)
    return corrected
