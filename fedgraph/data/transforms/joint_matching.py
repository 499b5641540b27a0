"""Bringing different skeletons onto the joints that they share, matched by name."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations

from fedgraph.data.arrays import Floats
from fedgraph.data.transforms.axes import turning
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout

MIN_SHARED_JOINTS = 3
# A shared layout is named after its sources, as in `body25+ntu25`.
NAME_SEPARATOR = "+"


def missing_joints(source: Layout, target: Layout) -> list[str]:
    return [joint for joint in target.joints if source.find(joint) is None]


def convert_clip(clip: Floats, source: Layout, target: Layout) -> Floats:
    """A clip with the joints of `target`, turned to its up axis."""
    if source.joints != target.joints:
        clip = clip[:, :, source.indices(target.joints)]
    return clip if source.up == target.up else clip @ turning(source.up, target.up)


def shared_layout(layouts: Sequence[Layout]) -> Layout:
    """The joints that all `layouts` have, with the order, bones and up axis of the smallest."""
    base = min(layouts, key=lambda layout: (layout.num_joints, layout.name))
    lacking = {joint for layout in layouts for joint in missing_joints(layout, base)}
    kept = [index for index, joint in enumerate(base.joints) if joint not in lacking]
    names = sorted({layout.name for layout in layouts})
    if lacking and len(kept) < MIN_SHARED_JOINTS:
        raise InputError(
            f"The layouts {' and '.join(names)} share {len(kept)} joint names, too few to train on. "
            "In layout files, name joints as the shipped layouts do: pelvis, left_shoulder, and so on."
        )
    return replace(subset_layout(base, kept), name=NAME_SEPARATOR.join(names))


def subset_layout(layout: Layout, kept: Sequence[int]) -> Layout:
    """Some of a layout's joints. Those that were linked through dropped joints are linked directly."""
    if list(kept) == list(range(layout.num_joints)):
        return layout
    neighbours: dict[int, set[int]] = {joint: set() for joint in range(layout.num_joints)}
    for first, second in layout.bones:
        neighbours[first].add(second)
        neighbours[second].add(first)
    for dropped in sorted(neighbours.keys() - set(kept)):
        around = neighbours.pop(dropped)
        for joint in around:
            neighbours[joint] = (neighbours[joint] | around) - {joint, dropped}
    bones = [(a, b) for a, b in combinations(range(len(kept)), 2) if kept[b] in neighbours[kept[a]]]
    values = layout.to_dict() | {"joints": [layout.joints[joint] for joint in kept], "bones": bones}
    values["root"] = kept.index(layout.root) if layout.root in kept else None
    return Layout.from_dict(values)
