import numpy as np
import pytest
from scipy.spatial.distance import pdist

from fedgraph.report.joint_positions import joint_positions
from fedgraph.skeleton import Layout, get_layout

FOREST = Layout("forest", tuple("abcdef"), ((0, 1), (0, 2), (1, 2), (3, 4)), root=0)


@pytest.mark.parametrize("layout", ["ntu25", "coco17", "mediapipe33", "romp71", FOREST])
def test_every_joint_has_a_position_of_its_own(layout):
    positions = joint_positions(get_layout(layout))
    assert np.isfinite(positions).all()
    assert pdist(positions).min() > 1e-3


def test_a_body_stands_upright_and_faces_the_viewer():
    layout = get_layout("ntu25")
    head, left, right = joint_positions(layout)[layout.indices(["head", "left_foot", "right_foot"])]
    assert head[1] > left[1] == right[1]
    assert left[0] > head[0] > right[0]
