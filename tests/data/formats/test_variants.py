"""Other forms in which tools and scripts save a recording are read, or refused with a remedy that works."""

import ast
import json
import pickle
import re

import numpy as np
import pytest

from fedgraph.data.formats.common.finishing import Options
from fedgraph.data.formats.detection import read_array, read_path
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from tests.data.bodies import in_camera, in_pixels, person, with_confidence
from tests.data.datasets.mmasd.trees import npz
from tests.data.formats.test_tools import (
    AZURE,
    COCO,
    KINECT,
    MEDIAPIPE,
    SIZE,
    alphapose,
    annotation,
    azure,
    mmpose_frames,
    trc,
    yolo,
)
from tests.data.recordings import assert_same, kinds, kinect_rows, npy, openpose_files, read, table, wide_rows
from tests.data.stores import zipped

OPENPOSE = in_pixels("coco18")
AZURE_NAMES = ["SPINE_NAVAL" if joint == "spine" else joint for joint in get_layout("azure32").joints]


def by_image(people, joints):
    poses = enumerate(with_confidence(OPENPOSE))
    return json.dumps(
        {f"{at}.jpg": {"version": "0.3", people: [{joints: p.ravel().tolist()}]} for at, p in poses}
    )


FORMS = {
    "AlphaPose --format open": ({"c.json": by_image("people", "pose_keypoints_2d")}, "coco18", OPENPOSE),
    "AlphaPose --format cmu": ({"c.json": by_image("bodies", "joints")}, "coco18", OPENPOSE),
    "MMPose's predictions": (
        {"c.json": json.dumps([frame["instances"] for frame in mmpose_frames(COCO[..., :2])])},
        "coco17",
        COCO,
    ),
    "YOLO beside its classes": (yolo(COCO) | {"labels/classes.txt": "person\n"}, "coco17", COCO / SIZE),
    "Azure's first SDK": ({"c.json": azure(AZURE, AZURE_NAMES)}, "azure32", AZURE),
    "stacked batches": ({"c.npy": npy(with_confidence(COCO)[:, None])}, "coco17", COCO),
    "MoveNet's stacked batches": ({"c.npy": npy(with_confidence(COCO)[:, None, None])}, "coco17", COCO),
    "an array as JSON": ({"c.json": json.dumps(KINECT.tolist())}, "ntu25", KINECT),
    "JSON called .txt": ({"c.txt": alphapose(COCO)}, "coco17", COCO),
    "a table under a line of JSON": (
        {"c.txt": '{"fps": 30}\n' + table(kinect_rows(KINECT))},
        "ntu25",
        KINECT,
    ),
    ".npy called .pkl": ({"c.pkl": npy(KINECT)}, "ntu25", KINECT),
    "a pickle called .npy": ({"c.npy": pickle.dumps(KINECT)}, "ntu25", KINECT),
    ".npz called .npy": ({"c.npy": npz(joints=KINECT)}, "ntu25", KINECT),
}


@pytest.mark.parametrize("form", FORMS)
def test_another_form_gives_the_same_clip(tmp_path, form):
    files, layout, expected = FORMS[form]
    recording, clip = read(tmp_path, files)
    assert recording.layout.name == layout
    assert set(kinds(recording)) <= {"layout", "picture_size"}
    assert_same(clip, expected[None])


def test_opencap_s_joints_are_told_from_its_added_markers(tmp_path):
    joints = "Neck RShoulder RElbow RWrist LShoulder LElbow LWrist midHip RHip RKnee RAnkle LHip LKnee LAnkle"
    added = "r.ASIS r_knee r_mknee r_ankle r_toe L_knee L_ankle r_shoulder L_shoulder r_lelbow L_lwrist"
    poses = person("body25")[:, 1:15]
    markers = [*joints.split(), *(f"{marker}_study" for marker in added.split())]
    text = trc(np.concatenate([poses, poses[:, :11] + 0.03], axis=1), markers)
    recording, clip = read(tmp_path, {"c.trc": text})
    assert_same(clip[0][:, recording.layout.indices(get_layout("body25").joints[1:15])], poses)


@pytest.mark.parametrize("declared", [[], ["mediapipe33"]])
@pytest.mark.parametrize("count", [17, 25])
def test_mediapipe_s_first_landmarks_are_not_another_layout_of_as_many(tmp_path, count, declared):
    poses = MEDIAPIPE[:, :count]
    for files in (
        {"c.npy": npy(poses)},
        {"c.txt": table(kinect_rows(poses))},
        {"c.csv": table(wide_rows(poses))},
    ):
        recording, clip = read(tmp_path, files, *declared)
        assert recording.layout.joints == get_layout("mediapipe33").joints[:count]
        assert_same(clip[0], poses)


def test_mmpose_s_3d_form_in_a_camera_s_axes_is_named_and_the_remedy_works(tmp_path):
    files = {"c.json": json.dumps(mmpose_frames(in_camera("h36m17") * (1, -1, 1)))}
    assert "write -y in the manifest's `up` column" in read(tmp_path, files)[0].notices[0].message
    turned = read_path(tmp_path / "c.json", options=Options(up="-y"))
    assert not turned.notices
    assert (turned.coordinates[0, :, 10, 2] > turned.coordinates[0, :, 0, 2] + 0.5).all()
    lying = person("h36m17") + np.array([0, 0, 0.2])
    assert not read(tmp_path, {"c.json": json.dumps(mmpose_frames(lying))})[0].notices


@pytest.mark.parametrize("declared", [[], [get_layout("ntu25")]], ids=["inferred", "declared"])
@pytest.mark.parametrize("order", [(0, 2, 1), (1, 0, 2), (1, 2, 0), (2, 0, 1), (2, 1, 0)], ids=str)
def test_axes_in_another_order_are_refused_and_the_remedy_works(order, declared):
    values = KINECT.transpose(order)
    with pytest.raises(InputError, match=r"array\.transpose") as refusal:
        read_array(values, "c", declared)
    remedy = ast.literal_eval(re.search(r"transpose(\(.*?\))", str(refusal.value))[1])
    assert_same(read_array(values.transpose(remedy), "c", declared).coordinates[0], KINECT)


def test_pyskl_s_keypoints_without_persons_are_refused_and_the_remedy_works(tmp_path):
    entry = annotation(COCO[..., :2]) | {"keypoint": COCO[..., :2]}
    with pytest.raises(InputError, match=r"as `keypoint\[None\]` does"):
        read(tmp_path, {"c.pkl": pickle.dumps(entry)})
    entry["keypoint"] = entry["keypoint"][None]
    assert_same(read(tmp_path, {"c.pkl": pickle.dumps(entry)})[1][0], COCO)


def test_json_lines_are_named_and_both_remedies_work(tmp_path):
    frames = mmpose_frames(COCO[..., :2])
    with pytest.raises(InputError, match="line 2: a second JSON value starts"):
        read(tmp_path, {"c.json": "\n".join(map(json.dumps, frames))})
    apart = {f"c/{at}.json": json.dumps(frame["instances"]) for at, frame in enumerate(frames)}
    for files in ({"c.json": json.dumps(frames)}, apart):
        assert_same(read(tmp_path, files)[1][0], COCO)


@pytest.mark.parametrize(
    ("files", "found"),
    [
        ({"c.json": '[[{"u": 1, "v": 2}]]'}, "lists that start with an object with the keys 'u', 'v'"),
        ({"c.txt": '{"camera": 1}'}, "is JSON that holds an object with the keys 'camera'"),
        ({"c.pkl": zipped({"c/data.pkl": b"", "c/version": b"3"})}, "written by torch.save"),
        ({"c.pt": b""}, "is a PyTorch file"),
    ],
)
def test_what_was_found_is_named(tmp_path, files, found):
    with pytest.raises(InputError, match=found):
        read(tmp_path, files)


def test_a_layout_that_was_given_is_not_asked_for_again(tmp_path):
    with pytest.raises(InputError, match="has 9 joints, not the 25 of 'ntu25'"):
        read(tmp_path, openpose_files("c", COCO[:, None, :9]), "ntu25")
    recording, _ = read(
        tmp_path, {"c.csv": table(wide_rows(COCO[..., :2], [f"kp{at}" for at in range(17)]))}, "ntu25"
    )
    assert recording.notices[0].message.endswith("If not, write theirs in the manifest's layout column.")


@pytest.mark.parametrize(
    ("start", "end", "fault", "mended"),
    [
        (31, None, "start 31 is past them. Write a start of at most 20", (20, None)),
        (None, 40, "end 40 is past them. Write an end of at most 22, or none", (None, 22)),
        (None, 5, "none is from 0 up to 5. Write an end over 10", (None, 11)),
        (13, 14, "none is from 13 up to 14. Write an end over 14", (13, 15)),
    ],
)
def test_a_span_outside_the_frames_is_refused_and_the_remedy_works(tmp_path, start, end, fault, mended):
    rows = ([10 + 2 * at, *row] for at, row in enumerate(kinect_rows(KINECT)))
    recording, _ = read(tmp_path, {"c.txt": table(rows)})
    with pytest.raises(InputError, match=f"has frames 10 to 20, and {fault}"):
        recording.span(start, end)
    assert recording.span(*mended)
