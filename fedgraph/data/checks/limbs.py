"""Notices limbs that a recording mostly lacks, as behind a table or outside the picture."""

from collections.abc import Iterator

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.notices import Notice
from fedgraph.skeleton import Layout
from fedgraph.skeleton.joint_names import usual_names

_LIMBS = {
    f"{side} {limb}": [f"{side}_{joint}" for joint in joints]
    for limb, joints in (("arm", ("elbow", "wrist")), ("leg", ("knee", "ankle")))
    for side in ("left", "right")
}


def check_limbs(poses: Floats, layout: Layout, name: str) -> Iterator[Notice]:
    """A warning if whole limbs are missing in most of one person's (frames, joints, 3)."""
    joints, is_missing = usual_names(layout.joints), np.isnan(poses[..., 0])
    limbs = [
        limb
        for limb, names in _LIMBS.items()
        if (own := [joints[each] for each in names if each in joints])
        and is_missing[:, own].all(axis=1).mean() > 0.5
    ]
    if limbs:
        message = (
            f"{name} lacks the {' and the '.join(limbs)} in most frames. Unless the training clips do too, "
            "activities may be missed or mistaken. Record the whole body."
        )
        yield Notice("missing_limbs", message, name)
