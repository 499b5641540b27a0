"""Turning clips from one up axis to another."""

import numpy as np

from fedgraph.data.arrays import Floats

# Turning a camera's y-down picture about z keeps a 2D clip flat, and leaves a person facing the way
# they face a Kinect.
_TO_Y_UP = {
    "y": [[1, 0, 0], [0, 1, 0], [0, 0, 1]],
    "-y": [[-1, 0, 0], [0, -1, 0], [0, 0, 1]],
    "x": [[0, 1, 0], [-1, 0, 0], [0, 0, 1]],
    "-x": [[0, -1, 0], [1, 0, 0], [0, 0, 1]],
    "z": [[1, 0, 0], [0, 0, -1], [0, 1, 0]],
    "-z": [[1, 0, 0], [0, 0, 1], [0, -1, 0]],
}


def turning(source_up: str, target_up: str) -> Floats:
    """The rotation of row vectors that brings one axis onto the other. It never swaps left and right."""
    source, target = np.array([_TO_Y_UP[source_up], _TO_Y_UP[target_up]], np.float32)
    return source @ target.T
