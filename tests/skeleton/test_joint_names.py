"""Joints are recognised under the spellings that tools use."""

import pytest

from fedgraph.skeleton.joint_names import parse_joint_name, usual_names

SPELLINGS = {
    "left_elbow": ["ElbowLeft", "LElbow", "PoseLandmark.LEFT_ELBOW", "elbow.L", "ELBOWLEFT", "13 l_elbow"],
    "right_foot": ["RIGHT_FOOT_INDEX", "FootRight"],
    "right_ear": ["REar", "K4ABT_JOINT_EAR_RIGHT"],
    "left_hand_tip": ["HandTipLeft", "HANDTIP_LEFT"],
    "pelvis": ["SpineBase", "MidHip", "HipCenter"],
    "thorax": ["SpineShoulder"],
}


@pytest.mark.parametrize("joint", SPELLINGS)
def test_spellings(joint):
    assert {parse_joint_name(text).joint for text in SPELLINGS[joint]} == {joint}


@pytest.mark.parametrize("text", ["elbow", "com", "L11", "", "ballet"])
def test_a_name_without_a_side_or_a_joint_is_unknown(text):
    assert parse_joint_name(text) is None


def test_the_largest_set_is_the_body():
    names = ("r_knee_study", "RKnee", "LKnee", "left_hand_wrist", "Neck")
    assert usual_names(names) == {"right_knee": 1, "left_knee": 2, "neck": 4}
