"""Chooses the layout of joints that have no names, by which one makes a body of them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.fit import GOOD_FIT, POOR_FIT, are_offsets, body_score, misfit, spread
from fedgraph.data.body.measurements import is_on_floor, steady_up
from fedgraph.data.body.outliers import find_outliers
from fedgraph.data.body.statistics import some_frames
from fedgraph.data.notices import Notice
from fedgraph.data.transforms.joint_matching import subset_layout
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names

# For outputs with a face and hands: the number of points, the body's layout, and where the body can start.
_WHOLE_BODIES = {
    133: ("coco17", (0,)),
    134: ("coco18", (0,)),
    135: ("body25b", (0,)),
    136: ("halpe26", (0,)),
    137: ("body25", (0,)),
    75: ("mediapipe33", (0, 21, 42)),
    501: ("mediapipe33", (0, 468)),
    543: ("mediapipe33", (0, 468, 489, 510)),
    553: ("mediapipe33", (0, 478, 499, 520)),
}
# MediaPipe's landmarks down to the wrists, or to the hips, are as many as other layouts have.
_MEDIAPIPE_STARTS = (17, 25)
_FRAMES_USED = 12
_TIE = 0.02
# Joints that are this close to their neighbours are in the right order, however badly they were tracked.
CONNECTED = 0.7
_NO_BODY = (
    "the distances between its joints are not a body's. They may be in another order, or be angles or "
    "offsets from a parent joint"
)
OWN_LAYOUT = "pass --layout FILE, a YAML file with `joints` (names) and `bones` (pairs)"


class LayoutError(InputError):
    """The layout is unknown or wrong. Skipping the file would not help: the user has to say what it is."""


@dataclass(frozen=True)
class Reading:
    """One way to read a file's points: for each joint of `layout` that it has, which point that is."""

    layout: Layout
    points: Mapping[int, int]
    notices: Sequence[Notice] = ()

    @classmethod
    def in_order(cls, layout: Layout, start: int = 0) -> "Reading":
        return cls(layout, dict(enumerate(range(start, start + layout.num_joints))))

    def narrowed(self) -> Layout:
        """The layout of the joints that the file has."""
        return subset_layout(self.layout, sorted(self.points))

    def take(self, poses: Floats) -> Floats:
        """(..., points, 3) in the order of `narrowed`."""
        order = [self.points[joint] for joint in sorted(self.points)]
        return poses if order == list(range(poses.shape[-2])) else poses[..., order, :]

    def placed(self, poses: Floats) -> Floats:
        """(rows, points, 3) in the order of `layout`, with NaN for the joints that the file lacks."""
        if len(self.points) == self.layout.num_joints:
            return self.take(poses)
        whole = np.full((len(poses), self.layout.num_joints, 3), np.nan)
        whole[:, list(self.points)] = poses[:, list(self.points.values())]
        return whole

    def score(self, sample: Floats) -> float:
        return body_score(self.placed(sample), self.layout)

    def with_up(self, up: str) -> "Reading":
        return self if up == self.layout.up else replace(self, layout=replace(self.layout, up=up))

    def with_notice(self, kind: str, message: str, path: str = "") -> "Reading":
        return replace(self, notices=[*self.notices, Notice(kind, message, path)])


def is_shipped(layout: Layout) -> bool:
    return layout.name in layout_names()


def shipped_readings(count: int) -> list[Reading]:
    """The ways to read `count` points that the shipped layouts offer."""
    if count in _WHOLE_BODIES:
        layout, starts = _WHOLE_BODIES[count]
        return [Reading.in_order(get_layout(layout), start) for start in starts]
    # A layout's name has its number of joints in it, which saves parsing the other files.
    layouts = (get_layout(name) for name in layout_names() if str(count) in name)
    whole = [Reading.in_order(layout) for layout in layouts if layout.num_joints == count]
    if count not in _MEDIAPIPE_STARTS:
        return whole
    return [*whole, Reading(get_layout("mediapipe33"), {joint: joint for joint in range(count)})]


def sample_of(poses: Floats) -> Floats:
    """A few of (rows, points, 3), from those with the most points seen."""
    rows = some_frames(poses, _FRAMES_USED)
    if not np.isnan(rows).any():
        return rows
    seen = (poses[..., 0] == poses[..., 0]).sum(axis=1)
    return some_frames(poses[seen >= 0.75 * seen.max()], _FRAMES_USED)


def without_outliers(sample: Floats) -> Floats:
    return np.where(find_outliers(sample)[..., None], np.nan, sample)


def choose_layout(
    poses: Floats,
    name: str,
    declared: Sequence[Layout],
    usual: str | None = None,
    candidates: Sequence[Reading] | None = None,
    *,
    is_likely: bool = True,
) -> Reading:
    """How to read (rows, points, 3). A declared layout comes first, unless it plainly is the wrong one.

    Args:
        usual: The layout that the format mostly has. It wins where the points cannot decide.
        candidates: What the format can hold. By default, each shipped layout with that many joints.
        is_likely: Whether `usual` also wins where it fits and another layout fits a little better.
    """
    count, sample = poses.shape[1], sample_of(poses)
    candidates = shipped_readings(count) if candidates is None else candidates
    stated = _stated(count, declared, candidates)
    default = next((each for each in candidates if each.layout.name == usual), None)
    # With part of the body unseen, a layout can fit by chance.
    expected = stated or ([default] if default and (is_likely or np.isnan(sample).mean() < 0.25) else [])
    if len(expected) == 1 and misfit(expected[0].placed(sample), expected[0].layout) <= GOOD_FIT:
        return expected[0]

    sample = without_outliers(sample)
    refuse_offsets(sample, name)
    if stated:
        return _among_stated(sample, name, stated, candidates)
    given = "".join(f", not the {each.num_joints} of '{each.name}'" for each in declared[:1])
    if not candidates:
        raise LayoutError(
            f"{name} has {count} joints{given}, and no shipped layout has as many. To read it, {OWN_LAYOUT}."
        )
    fitting = _fitting(sample, candidates)
    if default is not None:
        score = default.score(sample)
        is_best = score <= fitting[0].score(sample) + _TIE if fitting else np.isnan(score)
        if is_best or (is_likely and default in fitting):
            return default
    if len(fitting) == 1:
        return fitting[0]
    if fitting or all(np.isnan(each.score(sample)) for each in candidates):
        raise _ambiguous(count, fitting or candidates, name)
    if default is not None and spread(default.placed(sample), default.layout) <= CONNECTED:
        return _not_a_body(default, name)
    raise LayoutError(
        f"{name} has {count} joints{given}. They could be {_listed(candidates)}, but read so, {_NO_BODY}. "
        f"If it is such a layout, say so with --layout NAME. Otherwise {OWN_LAYOUT}."
    )


def checked(reading: Reading, poses: Floats, name: str) -> Reading:
    """A reading that the file itself states, with a warning if it gives no body."""
    sample = sample_of(poses)
    if misfit(reading.placed(sample), reading.layout) <= GOOD_FIT:
        return reading
    sample = without_outliers(sample)
    refuse_offsets(reading.take(sample), name)
    return _not_a_body(reading, name) if reading.score(sample) > POOR_FIT else reading


def upright(reading: Reading, poses: Floats) -> Reading:
    """For a format that has no up axis of its own: the one that the body stands along, if that is plain."""
    sample = reading.placed(sample_of(poses))
    found = steady_up(sample, reading.layout)
    if found in ("y", "-y") or (found == "z" and is_on_floor(without_outliers(sample))):
        return reading.with_up(found)
    return reading


def with_own_up(reading: Reading, poses: Floats) -> Reading:
    """`upright` for Human3.6M's joints only, since the tools that write them disagree about the up axis."""
    return upright(reading, poses) if reading.layout.name == "h36m17" else reading


def refuse_offsets(sample: Floats, name: str) -> None:
    if are_offsets(sample):
        raise InputError(
            f"{name} holds offsets from each joint's parent, not positions, as UI-PRMD's Kinect files do. "
            "Compute the positions from these offsets and the joints' angles, and save them as a .npy."
        )


def _stated(count: int, declared: Sequence[Layout], candidates: Sequence[Reading]) -> list[Reading]:
    """The readings that the declared layouts stand for. Of several with the same joints and up, the first."""
    readings: dict[tuple[object, ...], Reading] = {}
    for layout in declared:
        own = [replace(each, layout=layout) for each in candidates if each.layout.joints == layout.joints]
        for reading in own or [Reading.in_order(layout)] * (layout.num_joints == count):
            readings.setdefault((layout.joints, layout.up, *reading.points.values()), reading)
    return list(readings.values())


def _among_stated(sample: Floats, name: str, stated: list[Reading], candidates: Sequence[Reading]) -> Reading:
    choices = stated if len(stated) == 1 else _fitting(sample, stated)
    if len(choices) != 1:
        raise _ambiguous(sample.shape[1], choices or stated, name)
    reading, score = choices[0], choices[0].score(sample)
    better = [each for each in _fitting(sample, candidates) if 2 * each.score(sample) < score > GOOD_FIT]
    if not better:
        return _not_a_body(reading, name) if score > POOR_FIT else reading
    other = better[0].layout.name
    message = (
        f"{name} was to be read as {reading.layout.name}, but its joints look more like {other}. "
        f"Pass --layout {other}, or write {other} in the manifest's layout column."
    )
    if score > POOR_FIT and better[0].score(sample) <= GOOD_FIT and is_shipped(reading.layout):
        raise LayoutError(message)
    return reading.with_notice("not_a_body", message, name)


def _fitting(sample: Floats, readings: Sequence[Reading]) -> list[Reading]:
    """The readings that give a body and are not clearly worse than another, the best first."""
    scored = [(score, each) for each in readings if (score := each.score(sample)) <= POOR_FIT]
    scored.sort(key=lambda pair: pair[0])
    return [each for score, each in scored if score <= 1.5 * scored[0][0] + 0.04]


def _not_a_body(reading: Reading, name: str) -> Reading:
    message = f"{name} was read as {reading.layout.name}, but {_NO_BODY}. Check it with `fedgraph data show`."
    return reading.with_notice("not_a_body", message, name)


def _ambiguous(count: int, readings: Sequence[Reading], name: str) -> LayoutError:
    return LayoutError(
        f"{name} has {count} joints, which could be {_listed(readings)}. "
        "Say which with --layout NAME, or pass a layout file."
    )


def _listed(readings: Sequence[Reading]) -> str:
    return " or ".join(sorted({reading.layout.name for reading in readings}))


def choose_for_tool(poses: Floats, name: str, declared: Sequence[Layout], own: Sequence[str]) -> Reading:
    """Like `choose_layout`, for a tool with y down whose layouts are `own`, the most usual first.

    A declared layout counts only if it is one of these, or the user's own with other names for the joints.
    """
    readings = {each.layout.name: each for each in reversed(shipped_readings(poses.shape[1]))}
    candidates = [readings[layout].with_up("-y") for layout in own if layout in readings]
    if not candidates:
        return inferred(choose_layout(poses, name, declared), declared)
    usual = candidates[0].layout
    kept = [each.layout for each in candidates if any(each.layout.joints == d.joints for d in declared)]
    for layout in declared:
        is_renamed = any(usual.find(joint) is None for joint in layout.joints)
        if layout.num_joints == poses.shape[1] and is_renamed and not is_shipped(layout):
            kept = [layout]
    if len(candidates) == 1 and not kept and poses.shape[1] == usual.num_joints:
        return checked(candidates[0], poses, name)
    return choose_layout(poses, name, kept, usual.name, candidates)


def inferred(reading: Reading, declared: Sequence[Layout]) -> Reading:
    """The reading, with a warning unless its layout was declared."""
    if any(layout.joints == reading.layout.joints for layout in declared):
        return reading
    layout = reading.layout.name
    remedy = "write theirs in the manifest's layout column" if declared else "pass --layout"
    return reading.with_notice("layout", f"Joints without names were taken to be {layout}. If not, {remedy}.")
