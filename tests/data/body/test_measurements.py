"""A body's direction, size and proportions, whatever its layout, axes and units."""

import pytest

from fedgraph.data.body.measurements import measure_body
from fedgraph.skeleton import get_layout
from tests.data.bodies import only, person


@pytest.mark.parametrize("layout", ["ntu25", "coco17"])
def test_measurements_follow_the_axes_and_units_and_proportions_do_not(layout):
    body = measure_body(person(layout), get_layout(layout))
    turned = measure_body(person(layout)[..., [0, 2, 1]] * -1000, get_layout(layout))
    assert (body.up, turned.up) == ("y", "-z")
    assert (body.torso, turned.torso) == pytest.approx((0.49, 490))
    assert body.proportions["shoulders"] == pytest.approx(0.36 / 0.49)
    assert turned.proportions == pytest.approx(body.proportions)


def test_a_body_without_hips_has_no_measurements():
    assert measure_body(only(person("coco17"), "coco17", "shoulder", "elbow"), get_layout("coco17")) is None
