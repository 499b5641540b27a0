"""Which of the people in a picture is to be followed."""

import math
import re
from collections.abc import Sequence

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.errors import InputError
from fedgraph.video.body import Body, Box

#: X, Y, W and H, in pixels or as fractions of the picture.
Region = tuple[float, ...]


def parse_region(text: str) -> Region:
    try:
        region = tuple(map(float, re.split(r"\s*,\s*|\s+", text.strip())))
    except ValueError:
        region = ()
    if len(region) != 4 or not all(map(math.isfinite, region)) or min(region[2:]) <= 0:
        raise InputError(
            f"--region is '{text}'. Write X,Y,W,H: the left and top edge of a box around the person, and "
            "its width and height, in pixels, as 200,350,420,870. Without it, the command lists the boxes."
        )
    return region


def region_in_picture(region: Region, size: tuple[int, int], video: object) -> Box:
    """The region in pixels, without what lies beyond the picture."""
    numbers = np.reshape(region, (2, 2)) * (size if max(region) <= 1 else 1)
    box = Box.around(numbers.cumsum(axis=0), size)
    if not box.area:
        raise InputError(
            f"--region {','.join(f'{each:g}' for each in region)} lies outside {video}, whose picture is "
            f"{size[0]} wide and {size[1]} high. Count X and Y from its top left corner."
        )
    return box


def in_region(people: Sequence[Body], region: Box) -> Body | None:
    """The person whom a region fits best, of those who are in it. A hand that reaches in does not count."""

    def is_in(body: Body) -> bool:
        share = region.holds(body.spine).mean()
        # A region may also be a small part of the person, such as the head.
        return bool(share > 0.5 or (share > 0 and region.shared_area(body.box) > 0.8 * region.area))

    def fit(body: Body) -> float:
        shared = region.shared_area(body.box)
        return float(region.holds(body.spine).mean() + shared / (region.area + body.box.area - shared))

    return max(filter(is_in, people), key=fit, default=None)


def most_central(people: Sequence[Body]) -> Body | None:
    """The person nearest the picture's middle, leaving out those who are small in the background."""
    largest = max((body.crop.radius for body in people), default=0)
    return min(
        (body for body in people if body.crop.radius >= 0.4 * largest),
        key=lambda body: float(np.linalg.norm(body.spine[3] / body.size - 0.5)),
        default=None,
    )


def nearest_pose(people: Sequence[Body], joints: Floats) -> Body | None:
    """The person whose pose is most like `joints`."""
    return min(people, key=lambda body: float(np.nanmean(np.abs(body.joints - joints))), default=None)
