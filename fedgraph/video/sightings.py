"""Who was seen in a video, and how well: what extraction reports, and what the preview draws."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from fedgraph.text import first_few
from fedgraph.video.body import ANKLES, ELBOWS, HIPS, KNEES, SHOULDERS, WRISTS, Body, Box

_LIMBS = {
    f"{side} {limb}": [middle[at], end[at]]
    for limb, middle, end in (("arm", ELBOWS, WRISTS), ("leg", KNEES, ANKLES))
    for at, side in enumerate(("left", "right"))
}
# For each way that a body can be turned in the picture: the words for it, and its upward axis.
_TURNS = {
    "head left": ("sideways, with the head to the left,", "-x"),
    "head right": ("sideways, with the head to the right,", "x"),
    "head down": ("upside down", "y"),
}
_SIDE_ON = "side-on"
# The shares of the person's frames from which an unseen limb and a turned body are reported.
_OFTEN, _MOSTLY = 0.25, 0.6
_MOST_SNAPSHOTS = 4


class Snapshot(TypedDict):
    """One frame, in pixels. `points` has x, y and whether it is seen, for the followed person's joints."""

    frame: int
    box: Sequence[int] | None
    points: list[list[int]]
    others: Sequence[Sequence[int]]


@dataclass
class Sightings:
    """It holds only what JSON can, since it is stored with the skeleton.

    Attributes:
        seen: The number of frames with the person.
        counts: In how many of them each limb was not seen, and the body was turned in each way.
        snapshots: The person's first frame, and a few evenly spaced later ones.
        crowd: The first frame that has as many other people as any.
        changes: The frames from which someone else was followed.
    """

    seen: int = 0
    counts: dict[str, int] = field(default_factory=dict)
    snapshots: list[Snapshot] = field(default_factory=list)
    stride: int = 1
    crowd: Snapshot | None = None
    changes: list[int] = field(default_factory=list)

    def add(self, frame: int, body: Body | None, others: Sequence[Body]) -> None:
        if others and (self.crowd is None or _rank(len(others), body) > _rank(*self._crowd_counts())):
            self.crowd = _snapshot(frame, body, others)
        if body is None:
            return
        for fault in _faults(body):
            self.counts[fault] = self.counts.get(fault, 0) + 1
        if self.seen % self.stride == 0:
            self.snapshots.append(_snapshot(frame, body, others))
            if len(self.snapshots) > _MOST_SNAPSHOTS:
                self.snapshots, self.stride = self.snapshots[::2], 2 * self.stride
        self.seen += 1

    def _crowd_counts(self) -> tuple[int, object]:
        return (len(self.crowd["others"]), self.crowd["box"]) if self.crowd else (0, None)

    def people(self, size: tuple[int, int]) -> list[str]:
        """Lines that say who was followed and who was not. None if nobody else was seen."""
        if self.crowd is None:
            return []
        frame, others = self.crowd["frame"], sorted(Box(*box) for box in self.crowd["others"])
        count = len(others) + bool(self.crowd["box"])
        lines = [f"{count} {'person is' if count == 1 else 'people are'} in view in frame {frame}."]
        if self.snapshots:
            own = self.crowd if self.crowd["box"] else self.snapshots[0]
            when = "" if own is self.crowd else f", from frame {own['frame']}"
            lines.append(f"Followed:     {_described(Box(*own['box'] or ()), size)}{when}")
        return lines + [f"Not followed: {_described(box, size)}" for box in others]

    def warnings(self, video: object) -> Iterator[str]:
        if self.changes:
            frames = first_few(list(map(str, self.changes)), 8)
            yield (
                f"In {video}, the person left or changed their look, and the only one in view was followed "
                f"from frame {frames}. With --region, such frames stay empty."
            )
        shares = {fault: count / self.seen for fault, count in self.counts.items()}
        if limbs := [f"the {limb} ({shares[limb]:.0%})" for limb in _LIMBS if shares.get(limb, 0) >= _OFTEN]:
            yield (
                f"In {video}, limbs are hidden or outside the picture in many frames: {', '.join(limbs)}. "
                "Their joints are missing or guessed there. If they matter, film the whole body."
            )
        for turn, (words, axis) in _TURNS.items():
            if shares.get(turn, 0) >= _MOSTLY:
                yield (
                    f"In {video}, the body is {words} in {shares[turn]:.0%} of its frames. Unless the person "
                    f"was that way up, rotate the video, or write {axis} in the manifest's `up` column."
                )
        if shares.get(_SIDE_ON, 0) >= _MOSTLY:
            yield (
                f"In {video}, the person is sideways to the camera in {shares[_SIDE_ON]:.0%} of their "
                "frames, so the far arm and leg are mostly guessed. If they matter, film from the front."
            )


def _rank(others: int, followed: object) -> tuple[int, bool]:
    return others + bool(followed), bool(followed)


def _snapshot(frame: int, body: Body | None, others: Sequence[Body]) -> Snapshot:
    points = np.column_stack([body.points.round(), body.seen]).astype(int).tolist() if body else []
    return Snapshot(
        frame=frame, box=body.box if body else None, points=points, others=[o.box for o in others]
    )


def _faults(body: Body) -> Iterator[str]:
    yield from (limb for limb, joints in _LIMBS.items() if not body.seen[joints].all())
    right, down = body.points[SHOULDERS].mean(axis=0) - body.points[HIPS].mean(axis=0)
    if abs(right) > abs(down):
        yield "head right" if right > 0 else "head left"
    elif down > 0:
        yield "head down"
    across = body.joints[SHOULDERS[0]] - body.joints[SHOULDERS[1]]
    if abs(across[2]) > 2 * np.hypot(*across[:2]):
        yield _SIDE_ON


def _described(box: Box, size: tuple[int, int]) -> str:
    column, row = np.minimum(3 * box.centre // size, 2).astype(int)
    words = [("top", "", "bottom")[row], ("left", "", "right")[column]]
    return f"--region {box} ({' '.join(filter(None, words)) or 'middle'})"
