"""A person as the pose model sees them in one picture, and the boxes and crops around them."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from fedgraph.data.arrays import Floats

# MediaPipe's joint numbers, left before right.
EARS, SHOULDERS, ELBOWS, WRISTS = [7, 8], [11, 12], [13, 14], [15, 16]
HIPS, KNEES, ANKLES = [23, 24], [25, 26], [27, 28]
#: With less visibility than this, a joint's place is the model's guess.
VISIBLE = 0.5


class Box(NamedTuple):
    """A rectangle in pixels, from the picture's top left corner."""

    x: int
    y: int
    width: int
    height: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def around(cls, points: Floats, size: tuple[int, int], margin: float = 0) -> Self:
        """The box around (points, 2), as far as it lies in a picture of that size."""
        low = np.clip(points.min(axis=0) - margin, 0, size).round()
        high = np.clip(points.max(axis=0) + margin, 0, size).round()
        return cls(*map(int, (*low, *(high - low))))

    @property
    def area(self) -> int:
        return self.width * self.height

    @property
    def centre(self) -> Floats:
        return np.array([self.x + self.width / 2, self.y + self.height / 2])

    def holds(self, points: Floats) -> np.ndarray:
        return np.all(np.abs(points - self.centre) <= (self.width / 2, self.height / 2), axis=-1)

    def shared_area(self, other: "Box") -> int:
        across = min(self.x + self.width, other.x + other.width) - max(self.x, other.x)
        down = min(self.y + self.height, other.y + other.height) - max(self.y, other.y)
        return max(across, 0) * max(down, 0)


class Crop(NamedTuple):
    """Where the pose model looks: a square around the hips, turned so that the point `top` is up."""

    x: float
    y: float
    top_x: float
    top_y: float

    @property
    def radius(self) -> float:
        return max(float(np.hypot(self.top_x - self.x, self.top_y - self.y)), 1.0)

    def distance(self, other: "Crop") -> float:
        """How far the farther of the two points has moved, in radii."""
        return float(np.linalg.norm(np.subtract(self, other).reshape(2, 2), axis=1).max() / self.radius)


@dataclass(frozen=True)
class Body:
    """One estimate of a pose.

    Attributes:
        points: (33, 2) in the picture's pixels.
        joints: (33, 3) in metres around the hips, with y down.
        visibility: (33,) from 0 to 1.
        crop: Where to look for this person in the next frame.
        size: The picture's width and height.
    """

    points: Floats
    joints: Floats
    visibility: Floats
    crop: Crop
    size: tuple[int, int]

    @property
    def seen(self) -> np.ndarray:
        """For each joint, whether it is in the picture and not hidden."""
        return (self.visibility >= VISIBLE) & Box(0, 0, *self.size).holds(self.points)

    @property
    def head(self) -> Floats:
        return self.points[EARS].mean(axis=0)

    @property
    def spine(self) -> Floats:
        """Five points from the head to the hips."""
        return np.linspace(self.head, self.points[HIPS].mean(axis=0), 5)

    @property
    def box(self) -> Box:
        return Box.around(self.points, self.size, margin=0.15 * self.crop.radius)
