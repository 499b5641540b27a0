import numpy as np
import pytest

from fedgraph.data.formats.common.romp_depth import correct_depth, depth_factor
from tests.data.datasets.mmasd.trees import ROMP, person


def test_the_real_frame_gets_arms_of_equal_length(real_data):
    people = np.load(real_data / "mmasd" / "00000000.npz")["coordinates"]
    for pose, factor, arm in zip(people, (0.325, 0.465, 0.625), (30, 42, 57), strict=True):
        assert depth_factor(pose[None], ROMP) == pytest.approx(factor, rel=0.05)
        (corrected,) = correct_depth(pose[None], ROMP)
        assert np.linalg.norm(corrected[[16, 17]] - corrected[[18, 19]], axis=1) == pytest.approx(
            arm, abs=1.5
        )
        assert corrected[0].tolist() == [*pose[0, :2], 0]


@pytest.mark.parametrize("factor", [0.15, 0.6, 1.8])
def test_a_known_factor_is_recovered_despite_missing_joints(factor):
    track = np.stack([person(0, seed, factor) for seed in range(5)])
    track[1, 18] = np.nan
    assert depth_factor(track, ROMP) == pytest.approx(factor, rel=0.02)


def test_a_pose_that_says_nothing_of_depth_gets_a_usual_factor():
    pose = person(0)
    symmetric = pose + pose[list(ROMP.mirrored)] * (-1, 1, 1)
    for track in (symmetric[None], np.zeros((2, 71, 3))):
        assert depth_factor(track, ROMP) == pytest.approx(0.45, rel=0.02)
