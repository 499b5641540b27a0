"""Which layout a file's joints are in: the one that was declared, or the only one that fits."""

import re
from collections import defaultdict
from collections.abc import Sequence

from fedgraph.data.transforms.joint_matching import subset_layout
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names

_NUMBERED = re.compile(r"(?P<group>\D*?)_?(?P<number>\d{1,4})")


class LayoutError(InputError):
    """The layout is unknown or wrong. Skipping the file would not help: the user has to say what it is."""


def declared_layout(count: int, declared: Sequence[Layout], name: object) -> Layout | None:
    """The declared layout that has `count` joints. Of several with the same joints and up, the first."""
    fitting = [layout for layout in declared if layout.num_joints == count]
    if len({(layout.joints, layout.up) for layout in fitting}) > 1:
        raise _ambiguous(count, fitting, name)
    return fitting[0] if fitting else None


def layout_by_count(count: int, declared: Sequence[Layout], name: object) -> tuple[Layout, list[str]]:
    """The layout of joints that have no names, and the notice to give if it was inferred."""
    if layout := declared_layout(count, declared, name):
        return layout, []
    fitting = [layout for layout in map(get_layout, layout_names()) if layout.num_joints == count]
    if declared:
        expected = " or ".join(
            dict.fromkeys(f"'{known.name}' ({known.num_joints} joints)" for known in declared)
        )
        like = f", as in {' or '.join(layout.name for layout in fitting)}" if fitting else ""
        raise LayoutError(
            f"{name} has {count} joints{like}, but the layout is {expected}. "
            "Give the layout that it was recorded in, with --layout or the manifest's layout column."
        )
    if not fitting:
        raise LayoutError(
            f"{name} has {count} joints, which no shipped layout has. "
            "Pass --layout FILE, a YAML file with `joints` (names) and `bones` (pairs)."
        )
    if len(fitting) > 1:
        raise _ambiguous(count, fitting, name)
    return fitting[0], [f"Files of {count} joints were taken to be {fitting[0].name}. If not, pass --layout."]


def _ambiguous(count: int, fitting: Sequence[Layout], name: object) -> LayoutError:
    return LayoutError(
        f"{name} has {count} joints, which could be {' or '.join(layout.name for layout in fitting)}. "
        "Say which with --layout NAME, or pass a layout file."
    )


def layout_of_tool(own: Layout, declared: Sequence[Layout]) -> Layout:
    """A tool's own layout, unless the user has given the same number of joints other names."""
    for layout in declared:
        is_renamed = any(own.find(joint) is None for joint in layout.joints)
        if layout.num_joints == own.num_joints and is_renamed and layout.name not in layout_names():
            return layout
    return own


def layout_of_columns(
    joints: Sequence[str], declared: Sequence[Layout], name: object
) -> tuple[Layout, list[int]]:
    """The layout of a table's joints, and for each of its joints the position in `joints`."""
    mediapipe = get_layout("mediapipe33")
    named = {re.sub(r"(?<=foot)_index$", "", joint): position for position, joint in enumerate(joints)}
    for layout in (mediapipe, *declared):
        if all(layout.find(joint) is not None for joint in named):
            return _in_order(layout, dict(zip(layout.indices(list(named)), named.values(), strict=True)))

    numbered = _numbered_joints(joints, name)
    if not numbered:
        return layout_by_count(len(joints), declared, name)[0], list(range(len(joints)))
    in_order = [numbered[number] for number in sorted(numbered)]
    is_whole = min(numbered) <= 1 and max(numbered) - min(numbered) + 1 == len(numbered)
    if is_whole and len(numbered) == mediapipe.num_joints:
        return layout_of_tool(mediapipe, declared), in_order
    if not is_whole and max(numbered) < mediapipe.num_joints:
        return _in_order(mediapipe, numbered)
    return layout_by_count(len(numbered), declared, name)[0], in_order


def _in_order(layout: Layout, positions: dict[int, int]) -> tuple[Layout, list[int]]:
    kept = sorted(positions)
    return subset_layout(layout, kept), [positions[joint] for joint in kept]


def _numbered_joints(joints: Sequence[str], name: object) -> dict[int, int]:
    """Each body joint's number and position. MediaPipe Holistic's face and hands are other groups."""
    groups: dict[str, dict[int, int]] = defaultdict(dict)
    for position, joint in enumerate(joints):
        if match := _NUMBERED.fullmatch(joint):
            groups[match["group"]][int(match["number"])] = position
    bodies = [group for group in groups.values() if len(group) in (33, len(joints))]
    if len(bodies) > 1:
        raise InputError(f"{name} has several sets of landmarks ({', '.join(groups)}). Keep one in the file.")
    return bodies[0] if bodies else {}
