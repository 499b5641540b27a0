"""A generated person doing an activity in front of a noisy sensor."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.datasets.demo.activities import Activity
from fedgraph.data.datasets.demo.body import Build, joint_positions, rotation

FPS = 25
_SENSOR_NOISE = 0.012  # metres; twice this in depth


@dataclass(frozen=True)
class Performer:
    """What stays the same in all of a subject's clips.

    Attributes:
        tempo: Their speed, relative to the activity's own.
        reach: The share of the full movement that they make.
        posture: Their own offset from every pose, (9, 3).
        viewpoint: The camera's angle round them, in radians.
    """

    build: Build
    tempo: float
    reach: float
    posture: Floats
    viewpoint: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> Self:
        build = Build(rng.uniform(1.1, 1.6), *rng.uniform(0.88, 1.12, 3))
        posture = rng.normal(0, 0.13, (9, 3)) * _LOOSENESS
        return cls(build, rng.uniform(0.7, 1.35), rng.uniform(0.55, 1.05), posture, rng.uniform(-0.6, 0.6))

    def perform(self, activity: Activity, camera: float, rng: np.random.Generator) -> Floats:
        """One clip, (frames, 25, 3), seen from `camera` radians further round than `viewpoint`."""
        seconds = np.arange(rng.integers(2 * FPS, 7 * FPS // 2)) / FPS
        cycles = activity.tempo * self.tempo * rng.uniform(0.85, 1.15) * seconds
        reach = self.reach * rng.uniform(0.75, 1.1)
        if activity.held:
            progress = (1 - np.cos(np.pi * np.minimum(2.5 * cycles, 1))) / 2 * min(0.35 + 0.7 * reach, 1)
        else:
            progress = 0.5 - 0.5 * reach * np.cos(2 * np.pi * (cycles + rng.random()))

        start, end = activity.start.as_array(), activity.end.as_array()
        middle = activity.middle.as_array() if activity.middle else (start + end) / 2
        swing = (2 * progress - 1)[:, None, None]
        # Now and then one arm hardly joins in.
        effort = np.ones((9, 1))
        if not activity.held and rng.random() < 0.25:
            effort[[0, 1] if rng.random() < 0.5 else [2, 3]] = 0.2
        poses = middle + effort * np.abs(swing) * (np.where(swing < 0, start, end) - middle)
        poses += self.posture + _fidget(seconds, rng)

        turn = rotation(1, self.viewpoint + camera + rng.normal(0, 0.15))
        place = rng.uniform((-0.6, -1.0, 2.2), (0.6, -0.7, 3.4))
        joints = joint_positions(poses, self.build) @ turn.T + place
        return joints + rng.normal(0, _SENSOR_NOISE, joints.shape) * (1, 1, 2)


# Arms stray further than legs and trunk.
_LOOSENESS = np.array([1, 1, 1, 1, 0.4, 0.4, 0.4, 0.4, 0.5])[:, None]


def _fidget(seconds: Floats, rng: np.random.Generator) -> Floats:
    """Slow movements that have nothing to do with the activity, (frames, 9, 3)."""
    hertz, phase = rng.uniform(0.1, 0.9, (9, 3)), rng.random((9, 3))
    return (
        rng.normal(0, 0.14, (9, 3))
        * _LOOSENESS
        * np.sin(2 * np.pi * (hertz * seconds[:, None, None] + phase))
    )
