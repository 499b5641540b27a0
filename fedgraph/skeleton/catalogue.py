"""The layouts that ship with the package, by name."""

from os import PathLike

from fedgraph.errors import unknown_name
from fedgraph.skeleton.layout import Layout

LayoutLike = Layout | str | PathLike[str]

_NTU25 = Layout(
    "ntu25",
    joints=tuple(
        "pelvis spine neck head left_shoulder left_elbow left_wrist left_hand right_shoulder right_elbow "
        "right_wrist right_hand left_hip left_knee left_ankle left_foot right_hip right_knee right_ankle "
        "right_foot thorax left_hand_tip left_thumb right_hand_tip right_thumb".split()
    ),
    bones=tuple(
        (child, parent)
        for child, parent in enumerate(
            [1, 20, 20, 2, 20, 4, 5, 6, 20, 8, 9, 10, 0, 12, 13, 14, 0, 16, 17, 18, -1, 22, 7, 24, 11]
        )
        if parent >= 0
    ),
    root=1,
)


def get_layout(layout: LayoutLike) -> Layout:
    """A layout from itself or its name."""
    if isinstance(layout, Layout):
        return layout
    if layout != "ntu25":
        raise unknown_name("layout", layout, ["ntu25"])
    return _NTU25
