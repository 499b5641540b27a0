"""The colours of a person's head, trunk and limbs, which tell them from someone who passes in front."""

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.video.body import ANKLES, EARS, ELBOWS, HIPS, KNEES, SHOULDERS, Body, Box

_LIMBS = [
    [start[side], end[side]]
    for start, end in ((SHOULDERS, ELBOWS), (HIPS, KNEES), (KNEES, ANKLES))
    for side in (0, 1)
]
# The head, the chest, the belly, and the limbs. The trunk is sampled most reliably.
_WEIGHTS = np.array([1, 2, 2, *[0.5] * 2, *[1] * 2, *[0.5] * 2])
# Beyond this CIELAB distance two colours are simply different, so one hidden part cannot outweigh the rest.
_DIFFERENT = 40
# Folds and shadows change lightness more than hue.
_CHANNEL_WEIGHTS = np.array([0.6, 1, 1])


def colours(picture: np.ndarray, body: Body) -> Floats:
    """(parts, 3): each part's median CIELAB colour, or NaN if it is not seen."""
    import cv2

    points, along = body.points, np.linspace(0.15, 0.85, 5)[:, None]
    shoulders, hips = (
        points[left] + along * (points[right] - points[left]) for left, right in (SHOULDERS, HIPS)
    )
    trunk = np.linspace(shoulders, hips, 10)
    around = np.mgrid[-2:3, -2:3].reshape(2, -1).T * 0.025 * body.crop.radius
    samples = [body.head + around, trunk[1:5].reshape(-1, 2), trunk[5:9].reshape(-1, 2)]
    samples += [points[start] + along * (points[end] - points[start]) for start, end in _LIMBS]
    is_seen = np.array([body.seen[EARS].any(), True, True, *(body.seen[limb].all() for limb in _LIMBS)])

    # Relative to the whole picture, so that a change of light or exposure changes nobody's look.
    gain = 0.5 / np.maximum(picture[::16, ::16].mean(axis=(0, 1)), 1)
    medians = np.full((len(samples), 3), np.nan, np.float32)
    for part in np.flatnonzero(is_seen):
        inside = samples[part][Box(0, 0, body.size[0] - 1, body.size[1] - 1).holds(samples[part])]
        if len(inside):
            x, y = inside.astype(int).T
            medians[part] = np.median(picture[y, x], axis=0) * gain
    lab = cv2.cvtColor(np.nan_to_num(medians).clip(0, 1)[None], cv2.COLOR_RGB2Lab)[0]
    return np.where(np.isnan(medians), np.nan, lab)


def difference(first: Floats, second: Floats) -> float:
    """From 0 for the same colours to 1, over the parts that both show."""
    distances = np.linalg.norm((first - second) * _CHANNEL_WEIGHTS, axis=1)
    shared = ~np.isnan(distances)
    if not shared.any():
        return 1.0
    return float(np.average(np.minimum(distances[shared] / _DIFFERENT, 1), weights=_WEIGHTS[shared]))


def blended(old: Floats, new: Floats, share: float) -> Floats:
    """`old`, moved by `share` towards `new`. A part that only one of them shows is taken from it."""
    return np.where(np.isnan(old), new, np.where(np.isnan(new), old, old + share * (new - old)))
