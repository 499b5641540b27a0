"""Matches the names that a file gives its points with a layout's joints."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from fedgraph.data.arrays import Floats
from fedgraph.data.body.fit import POOR_FIT
from fedgraph.data.formats.common.layout_choice import (
    OWN_LAYOUT,
    LayoutError,
    Reading,
    checked,
    choose_for_tool,
    choose_layout,
    inferred,
    is_shipped,
    sample_of,
    shipped_readings,
    upright,
    with_own_up,
    without_outliers,
)
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names
from fedgraph.skeleton.joint_names import joint_sets, usual_names
from fedgraph.text import first_few

_NUMBERED = re.compile(r"(?P<group>\D*?)_?(?P<number>\d{1,4})")
_MEDIAPIPE_GROUP = re.compile(r"l|lm|.*landmarks?")
_MIN_NAMED = 5
# With more points than this left over, they are a face or hands, which nobody expects to be used.
_MAX_REPORTED = 40


def match_names(
    names: Sequence[str], poses: Floats, name: str, declared: Sequence[Layout], up: str | None = None
) -> Reading:
    """How to read (rows, points, 3), whose points have these names or numbers.

    Args:
        up: The format's up axis. Without one, the layout's is corrected by how the body stands.
    """
    names = tuple(names)
    reading = _as_declared(names, declared) or _as_shipped(names, name)
    if reading is None:
        numbered = _numbered_points(names, name)
        reading = (
            _by_number(*numbered, poses, name, declared)
            if numbered
            else _by_position(names, poses, name, declared)
        )
        return reading.with_up(up) if up and is_shipped(reading.layout) else with_own_up(reading, poses)
    reading = checked(reading.with_up(up) if up else upright(reading, poses), poses, name)
    used = set(reading.points.values())
    others = [point for position, point in enumerate(names) if position not in used]
    if 0 < len(others) <= _MAX_REPORTED:
        message = f"Points that layout '{reading.layout.name}' lacks are left out: {first_few(others, 8)}."
        return reading.with_notice("ignored_points", message)
    return reading


def spelled_as_in(names: Sequence[str], layouts: Sequence[Layout]) -> Reading | None:
    """The reading by the first layout that has all these names as they are spelled."""
    for layout in layouts:
        for spelled in ([re.sub(r"(?<=foot)_index$", "", joint) for joint in names], names):
            if all(layout.find(joint) is not None for joint in spelled):
                return Reading(layout, {joint: point for point, joint in enumerate(layout.indices(spelled))})
    return None


def _as_declared(names: tuple[str, ...], declared: Sequence[Layout]) -> Reading | None:
    """The reading by a layout of the user's own that has all the names, or whose joints are all named."""
    own = [layout for layout in declared if not is_shipped(layout)]
    for layout in own:
        usual = usual_names(names)
        points = {joint: usual[key] for key, joint in usual_names(layout.joints).items() if key in usual}
        points |= {joint: point for point, key in enumerate(names) if (joint := layout.find(key)) is not None}
        if len(points) in (layout.num_joints, len(names)):
            return Reading(layout, points)
    return None


def _as_shipped(names: tuple[str, ...], name: str) -> Reading | None:
    """The reading by the smallest of the shipped layouts that have the most of the names."""
    usual, *others = sorted(joint_sets(names), key=len, reverse=True) or [{}]
    has_limbs = any(joint.endswith(("elbow", "knee")) for joint in usual)
    if len(usual) < min(_MIN_NAMED, len(names)) or (len(usual) < 0.7 * len(names) and not has_limbs):
        return None
    if others and len(others[0]) == len(usual):
        first, second = (names[next(iter(joints.values()))] for joints in (usual, others[0]))
        raise InputError(
            f"{name} has several sets of joints, such as {first} and {second}. Keep one in the file."
        )
    if "thorax" in usual and not {"left_ankle", "right_ankle"} & usual.keys():  # Human3.6M's feet are ankles
        usual = {joint.replace("_foot", "_ankle"): point for joint, point in usual.items()}
    readings = []
    for layout in map(get_layout, layout_names()):
        points = {joint: usual[key] for joint, key in enumerate(layout.joints) if key in usual}
        # ROMP's 71 joints include nearly every name, but its bones suit only its own output.
        if layout.name != "romp71" or len(points) > 40:
            readings.append(Reading(layout, points))
    best = min(readings, key=lambda r: (-len(r.points), r.layout.root not in r.points, r.layout.num_joints))
    return spelled_as_in(names, [best.layout]) or best


def _numbered_points(names: Sequence[str], name: str) -> tuple[str, dict[int, int]] | None:
    """The body's group, and each of its points by number. Holistic's face and hands are other groups."""
    groups: dict[str, dict[int, int]] = defaultdict(dict)
    for position, point in enumerate(names):
        if match := _NUMBERED.fullmatch(point):
            groups[match["group"]][int(match["number"])] = position
    numbered = sum(map(len, groups.values()))
    bodies = [pair for pair in groups.items() if len(pair[1]) in (33, numbered) and 2 * numbered > len(names)]
    if len(bodies) > 1:
        raise InputError(f"{name} has several sets of landmarks ({', '.join(groups)}). Keep one in the file.")
    return bodies[0] if bodies else None


def _by_number(
    group: str, numbered: dict[int, int], poses: Floats, name: str, declared: Sequence[Layout]
) -> Reading:
    """Points with numbers for names are all of a layout's joints, or else those that have these numbers."""
    numbers = sorted(numbered)
    order = [numbered[number] for number in numbers]
    is_whole = numbers[0] <= 1 and numbers[-1] - numbers[0] + 1 == len(numbers)
    is_mediapipe = bool(_MEDIAPIPE_GROUP.fullmatch(group))
    poses = poses[:, order]
    if is_whole and len(numbers) == 33:
        reading = choose_for_tool(poses, name, declared, ["mediapipe33"])
    else:
        parts = ["mediapipe33"] if is_whole or is_mediapipe else ["mediapipe33", "coco17", "body25", "ntu25"]
        candidates = shipped_readings(len(numbers)) if is_whole else []
        candidates += [
            Reading(layout, {number: point for point, number in enumerate(numbers)})
            for layout in map(get_layout, parts)
            if numbers[-1] < layout.num_joints and all(each.layout != layout for each in candidates)
        ]
        if is_mediapipe and not is_whole and candidates:
            reading = checked(candidates[0], poses, name)
        else:
            usual = candidates[0].layout.name if candidates and len(numbers) not in (20, 25) else None
            reading = choose_layout(poses, name, declared, None if is_mediapipe else usual, candidates)
            reading = inferred(reading, declared)
    return replace(reading, points={joint: order[point] for joint, point in reading.points.items()})


def _by_position(names: tuple[str, ...], poses: Floats, name: str, declared: Sequence[Layout]) -> Reading:
    """Names that mean nothing here take a declared layout's order, if no name and no bone contradicts it."""
    usual, sample = usual_names(names), without_outliers(sample_of(poses))
    for layout in declared:
        own = usual_names(layout.joints)
        if layout.num_joints == len(names) and all(own.get(key, at) == at for key, at in usual.items()):
            reading = Reading.in_order(layout)
            is_named = any(layout.find(key) not in (None, at) for at, key in enumerate(names))
            if not is_named and not reading.score(sample) > POOR_FIT:
                message = (
                    f"Names such as '{names[-1]}' are not in layout '{layout.name}', so points were taken in "
                    f"its order, with '{names[-1]}' as {layout.joints[-1]}. Check left and right."
                )
                return reading.with_notice("layout", message)
    unknown = [point for position, point in enumerate(names) if position not in usual.values()]
    stated = f" or of layout '{declared[0].name}'" if declared else ""
    raise LayoutError(
        f"{name} names its points {first_few(unknown, 4)}, which are not the joints of a shipped layout"
        f"{stated}. Rename them, as in left_elbow, or {OWN_LAYOUT} that uses these names."
    )
