import json

import pytest

from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names
from fedgraph.skeleton.topology import UNREACHABLE, hop_distances


@pytest.mark.parametrize("name", layout_names())
def test_a_shipped_layout_is_connected_symmetric_and_survives_json(name):
    layout = get_layout(name)
    assert Layout.from_dict(json.loads(json.dumps(layout.to_dict()))) == layout
    assert (hop_distances(layout.edge_index, layout.num_joints) != UNREACHABLE).all()
    bones = {frozenset(bone) for bone in layout.bones}
    assert {frozenset(layout.mirrored[joint] for joint in bone) for bone in bones} == bones


def test_each_shipped_name_has_its_number_of_joints_in_it():
    assert all(str(get_layout(name).num_joints) in name for name in layout_names())


def test_ntu_has_the_published_graph():
    layout = get_layout("ntu25")
    assert (layout.num_joints, len(layout.bones), layout.root) == (25, 24, 1)
    assert hop_distances(layout.edge_index, 25).max() == 12
    assert layout.indices(["pelvis", "thorax", "left_elbow"]) == [0, 20, 5]


def test_romp_agrees_with_the_table_of_its_joints(real_data):
    table = json.loads((real_data / "mmasd" / "romp71_joints.json").read_text())
    layout = get_layout("romp71")
    assert list(layout.parents) == table["parents"]
    assert list(layout.mirrored) == table["flip_permutation"]
    assert get_layout("smpl24").joints == layout.joints[:24]


def test_the_default_root_is_the_centre_and_loose_joints_are_roots():
    layout = Layout.from_dict({"joints": list("abcd"), "bones": [["a", "b"], [1, 2], ["b", "a"]]})
    assert layout.bones == ((0, 1), (1, 2))
    assert (layout.root, layout.up, layout.parents) == (1, "y", (1, -1, 1, -1))
    assert hop_distances(layout.edge_index, 4)[0].tolist() == [0, 1, 2, UNREACHABLE]


def test_names_match_whatever_their_style():
    layout = Layout("odd", ("Left Hip", "RightHip"), ((0, 1),), 0)
    assert layout.indices(["right_hip", "left-hip"]) == [1, 0]
    assert layout.mirrored == (1, 0)


def test_an_unknown_layout_gets_the_nearest_name():
    with pytest.raises(InputError, match="Did you mean 'ntu25'"):
        get_layout("ntu-25")
