"""Finds the people in one picture."""

from collections.abc import Iterable, Sequence
from itertools import product

import numpy as np

from fedgraph.video.body import ANKLES, HIPS, KNEES, SHOULDERS, Body, Box, Crop
from fedgraph.video.pose import PoseModel

# In a small window, the detector takes legs and furniture for people, mostly with lower scores.
_MIN_SMALL_WINDOW_SCORE, _SURE_SCORE = 0.55, 0.75
_MOST_REFINEMENTS = 3
# In radii of a crop: how little a settled estimate moves, how near two estimates of one person are, and
# how far an estimate has moved from a detection that was false.
_SETTLED, _SAME_PLACE, _STRAYED = 0.15, 0.2, 0.4


def survey(model: PoseModel, picture: np.ndarray, known: Sequence[Body] = ()) -> list[Body]:
    """Everyone in the picture but the `known`. The detector sees 224 pixels, so it is also shown parts."""
    height, width = picture.shape[:2]
    found = model.detect(picture, Box(0, 0, width, height))
    for side in (max(width, height) * 9 // 16, max(width, height) // 3):
        for window in _windows(width, height, side):
            found += [each for each in model.detect(picture, window) if each[0] >= _MIN_SMALL_WINDOW_SCORE]
    return _confirmed(model, picture, found, known)


def look_in(
    model: PoseModel, picture: np.ndarray, windows: Iterable[Box], known: Sequence[Body] = ()
) -> list[Body]:
    """The people whom the detector finds in some windows, but the `known`."""
    found = [each for window in windows if window.area for each in model.detect(picture, window)]
    return _confirmed(model, picture, found, known)


def is_same_person(first: Body, second: Body) -> bool:
    """Whether two estimates have the same head or, as a false detection may, the same legs."""
    near = _SAME_PLACE * max(first.crop.radius, second.crop.radius)
    legs = [
        first.points[pair].mean(axis=0) - second.points[pair].mean(axis=0) for pair in (HIPS, KNEES, ANKLES)
    ]
    return bool(np.linalg.norm(first.head - second.head) < near or np.linalg.norm(legs, axis=1).mean() < near)


def _windows(width: int, height: int, side: int) -> list[Box]:
    """Overlapping squares. The outer ones are cut, since the detector misses people at a window's edge."""

    def centres(length: int) -> np.ndarray:
        if length < 1.2 * side:
            return np.array([length / 2])
        return np.linspace(side / 6, length - side / 6, round((length / side - 1 / 3) / 0.6) + 1)

    places = product(centres(width), centres(height))
    return [Box.around(np.array([place]), (width, height), side / 2) for place in places]


def _confirmed(
    model: PoseModel, picture: np.ndarray, found: list[tuple[float, Crop]], known: Sequence[Body]
) -> list[Body]:
    people = list(known)
    for score, crop in sorted(found, reverse=True):
        if any(person.crop.distance(crop) < 2 * _SETTLED for person in people):
            continue
        body = _settled(model, picture, crop)
        if body is None or any(is_same_person(body, person) for person in people):
            continue
        # From a poor detection, the model can fit a second, twisted skeleton to someone else's limbs.
        is_on_another = any(person.box.shared_area(body.box) > 0.7 * body.box.area for person in people)
        if score >= _SURE_SCORE or not (is_on_another or body.crop.distance(crop) > _STRAYED):
            people.append(body)
    return people[len(known) :]


def _settled(model: PoseModel, picture: np.ndarray, crop: Crop) -> Body | None:
    """The estimate, once it leads back to its own crop. That of a false detection wanders or vanishes."""
    for attempt in range(_MOST_REFINEMENTS):
        body = model.estimate(picture, crop)
        if body is None:
            return None
        if attempt and crop.distance(body.crop) < _SETTLED:
            return body if _is_plausible(body) else None
        crop = body.crop
    return None


def _is_plausible(body: Body) -> bool:
    """Whether the trunk is seen, and lies where the same estimate's crop says that it does."""
    centre, top = np.reshape(body.crop, (2, 2))
    hips = body.points[HIPS].mean(axis=0)
    trunk = body.points[SHOULDERS].mean(axis=0) - hips
    is_aligned = trunk @ (top - centre) > 0.7 * np.linalg.norm(trunk) * body.crop.radius
    is_centred = np.linalg.norm(hips - centre) < _SAME_PLACE * body.crop.radius
    return bool(is_aligned and is_centred and body.seen[SHOULDERS].any())
