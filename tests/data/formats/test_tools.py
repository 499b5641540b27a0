"""One person, written as each tool writes them, is read back with the right joints, axes and frame rate."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pytest

from fedgraph.data import read_recording
from fedgraph.data.files.tree import File
from fedgraph.data.formats import pyskl
from fedgraph.data.formats.common.source import Source
from fedgraph.data.formats.detection import FORMATS, detect_format
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from fedgraph.skeleton.catalogue import layout_names
from tests.data.bodies import in_camera, in_pixels, person, with_confidence
from tests.data.datasets.mmasd.trees import npz
from tests.data.recordings import assert_same, kinds, kinect_rows, npy, openpose_files, read, table, wide_rows

COCO, KINECT, SIZE = in_pixels("coco17"), in_camera("ntu25"), np.array([1280, 720, 1280])
MEDIAPIPE = (person("mediapipe33") * (300, -300, 300) + np.array([640, 650, 0])) / SIZE
AZURE = (in_camera("azure32") * (1000, -1000, 1000)).round()
MARKERS = ["Neck", "LShoulder", "RShoulder", "LElbow", "RElbow", "LHip", "RHip", "LKnee", "RKnee"]
MARKED = person("coco18")[:, [1, 5, 2, 6, 3, 11, 8, 12, 9]]


def mmpose_frames(*people, first=0):
    def instance(pose):
        scores = np.where(np.isnan(pose[:, 0]), 0.01, 0.9)
        return {"keypoints": np.nan_to_num(pose, nan=7).tolist(), "keypoint_scores": scores.tolist()}

    frames = enumerate(zip(*people, strict=True), first)
    return [{"frame_id": at, "instances": [*map(instance, poses)]} for at, poses in frames]


def alphapose(*people):
    entries = [
        {"image_id": f"{at}.jpg", "keypoints": pose.ravel().tolist(), "score": 2.8}
        for poses in people
        for at, pose in enumerate(with_confidence(poses))
    ]
    return json.dumps(sorted(entries, key=lambda entry: entry["image_id"]))


def yolo(poses, channels=3, extra=()):
    def line(pose):
        low, high = pose[:, :2].min(axis=0), pose[:, :2].max(axis=0)
        return [0, *(low + high) / 2, *(high - low), *pose[:, :channels].ravel(), *extra]

    rows = enumerate(with_confidence(poses / SIZE), 1)
    return {f"labels/clip_{at}.txt": table([line(pose)], " ") for at, pose in rows}


def deeplabcut(people, joints, fields=("x", "y", "likelihood")):
    columns = [(who, joint, field) for who in range(len(people)) for joint in joints for field in fields]
    header = [["scorer", *["DLC"] * len(columns)]]
    header += [["individuals", *(f"child{who}" for who, _, _ in columns)]] * (len(people) > 1)
    header += [["bodyparts", *(c[1] for c in columns)], ["coords", *(c[2] for c in columns)]]
    rows = kinect_rows(np.concatenate(people, axis=1))
    return table([*header, *([at, *row] for at, row in enumerate(rows))])


def trc(poses, markers=MARKERS, rate=60, separator="\t"):
    header = [
        ["PathFileType", 4, "(X/Y/Z)", "clip.trc"],
        ["DataRate", "CameraRate", "NumFrames", "NumMarkers", "Units"],
        [rate, rate, len(poses), len(markers), "m"],
        ["Frame#", "Time", *(cell for marker in markers for cell in (marker, "", ""))],
        ["", "", *(f"{axis}{at + 1}" for at in range(len(markers)) for axis in "XYZ")],
        [],
    ]
    return table(
        [*header, *([at + 1, at / rate, *row] for at, row in enumerate(kinect_rows(poses)))], separator
    )


def azure(poses, joints=None):
    frames = [
        {"frame_id": at, "timestamp_usec": 10**9 + at * 66_667, "bodies": [{"joint_positions": pose}]}
        for at, pose in enumerate(poses.tolist())
    ]
    return json.dumps({"frames": frames} | ({"joint_names": joints} if joints else {}))


def holistic(poses):
    return np.pad(with_confidence(poses, channels=3).reshape(len(poses), -1), [(0, 0), (0, 1530)])


def annotation(poses, name="a", **others):
    return {"frame_dir": name, "label": 0, "img_shape": (720, 1280), "keypoint": poses[None], **others}


def ntu(poses):
    lines = [[len(poses)]]
    for pose in poses.tolist():
        lines += [[1], [7] * 10, [25], *([*point, *[0] * 9] for point in pose)]
    return table(lines, " ")


ROMP = person("romp71") * (1, -1, 1)
# For each format: its files, the layout and the clip.
EXAMPLES = {
    "NTU": ({"c.skeleton": ntu(KINECT)}, "ntu25", KINECT),
    "OpenPose": (openpose_files("c", in_pixels("body25b")[:, None]), "body25b", in_pixels("body25b")),
    "Azure Kinect": ({"c.json": azure(AZURE)}, "azure32", AZURE),
    "AlphaPose": ({"c.json": alphapose(COCO)}, "coco17", COCO),
    "MMPose": ({"c.json": json.dumps(mmpose_frames(COCO[..., :2]))}, "coco17", COCO),
    "ROMP, BEV": (
        {f"c/{at:08}.npz": npz(results={"joints": pose[None]}) for at, pose in enumerate(ROMP)},
        "romp71",
        ROMP,
    ),
    "PYSKL, MMAction2": ({"c.pkl": pickle.dumps(annotation(COCO[..., :2]))}, "coco17", COCO),
    "MediaPipe Holistic": (
        {f"c/{at}.npy": npy(row) for at, row in enumerate(holistic(MEDIAPIPE))},
        "mediapipe33",
        MEDIAPIPE,
    ),
    "Extracted video": (
        {"c.npy": npy(MEDIAPIPE) + npy(np.array(b'{"fedgraph_extract": {"width": 640, "height": 480}}'))},
        "mediapipe33",
        MEDIAPIPE,
    ),
    "NumPy": ({"c.npy": npy(KINECT)}, "ntu25", KINECT),
    "TRC": ({"c.trc": trc(MARKED)}, "coco18", MARKED[:, [0, 2, 4, 1, 3, 6, 8, 5, 7]]),
    "DeepLabCut": (
        {"c.csv": deeplabcut([with_confidence(COCO)], get_layout("coco17").joints)},
        "coco17",
        COCO,
    ),
    "YOLO": (yolo(COCO), "coco17", COCO / SIZE),
    "Table with a header": ({"c.csv": table(wide_rows(MEDIAPIPE))}, "mediapipe33", MEDIAPIPE),
    "MoveNet": (
        {"c.csv": table([f"{at}.jpg", *row] for at, row in enumerate(kinect_rows(COCO[..., :2])))},
        "coco17",
        COCO,
    ),
    "Kinect text": ({"c.txt": table(kinect_rows(KINECT))}, "ntu25", KINECT),
}


@pytest.mark.parametrize("name", [each.NAME for each in FORMATS])
def test_each_format_recognises_and_reads_its_own_files(tmp_path, name):
    files, layout, expected = EXAMPLES[name]
    recording, _ = read(tmp_path, files)
    assert name == detect_format(Source([File((tmp_path / path).as_posix()) for path in files], "c")).NAME
    assert recording.layout.name == layout
    assert set(kinds(recording)) <= {"layout", "picture_size"}
    assert_same(recording.coordinates, expected[None])


def test_the_docs_list_every_format_and_layout():
    page = (Path(__file__).parents[3] / "docs" / "formats.md").read_text(encoding="utf-8")

    def first_column(heading):
        section = page.partition(f"\n## {heading}\n")[2].partition("\n#")[0]
        return re.findall(r"^\| (.+?) \|", section, re.MULTILINE)[1:]

    assert sorted(first_column("Formats")) == sorted(each.NAME for each in FORMATS)
    assert sorted(re.findall(r"`(\w+)`", "".join(first_column("Layouts")))) == list(layout_names())


def test_the_public_function_logs_doubts_and_leaves_gaps_unfilled(tmp_path, caplog):
    poses = KINECT.copy()
    poses[2, 5] = np.nan
    np.save(tmp_path / "c.npy", poses)
    recording = read_recording(str(tmp_path / "c.npy"), fps=25)
    assert (recording.layout.name, recording.fps) == ("ntu25", 25)
    assert_same(recording.coordinates, poses[None])
    assert "taken to be ntu25" in caplog.text


@pytest.mark.parametrize(
    ("count", "layout"), [(26, "halpe26"), (133, "coco17"), (135, "body25b"), (136, "halpe26")]
)
def test_the_body_is_taken_from_whole_body_outputs(tmp_path, count, layout):
    body = in_pixels(layout)
    whole = np.concatenate([body, np.repeat(body[:, :1] + (1, 1, 0), count - body.shape[1], axis=1)], axis=1)
    mmpose = json.dumps(mmpose_frames(whole[..., :2]))
    for files in ({"a.json": alphapose(whole)}, {"m.json": mmpose}, {"c.npy": npy(with_confidence(whole))}):
        recording, clip = read(tmp_path, files)
        assert recording.layout.name == layout
        assert_same(clip[0], body)


@pytest.mark.parametrize("start", [0, 489])
def test_holistic_s_body_is_found_before_or_after_the_face(tmp_path, start):
    points = MEDIAPIPE[:, :1] + np.random.default_rng(0).normal(0, 0.01, (6, 543, 3))
    points[:, start : start + 33] = MEDIAPIPE
    assert_same(read(tmp_path, {"c.npy": npy(points.reshape(6, -1))})[1][0], MEDIAPIPE)


def test_holistic_frames_are_in_numeric_order_and_zeros_are_nobody(tmp_path):
    rows = holistic(np.tile(MEDIAPIPE, (2, 1, 1)))
    rows[3] = 0
    recording, _ = read(tmp_path, {f"c/{at}.npy": npy(row) for at, row in enumerate(rows)})
    assert np.isnan(recording.coordinates[0, 3]).all()
    assert_same(recording.coordinates[0, 6:], MEDIAPIPE)


def test_mmpose_s_3d_form_is_human36m_with_z_up(tmp_path):
    poses = person("h36m17")[..., [0, 2, 1]]
    content = {"meta_info": {"dataset_name": "h36m"}, "instance_info": mmpose_frames(poses, first=1)}
    recording, clip = read(tmp_path, {"c.json": json.dumps(content)})
    assert (recording.layout.name, recording.layout.up, recording.frames[0]) == ("h36m17", "z", 1)
    assert not recording.notices
    assert_same(clip[0], poses)


def test_mmpose_s_names_scores_and_files_of_one_frame(tmp_path):
    poses, joints = COCO.copy(), get_layout("coco17").joints
    poses[:, 16] = np.nan
    meta = {"dataset_name": "ours", "keypoint_id2name": dict(enumerate(joints[::-1]))}
    content = {"meta_info": meta, "instance_info": mmpose_frames(poses[:, ::-1, :2])}
    assert_same(read(tmp_path, {"c.json": json.dumps(content)})[1][0], poses)
    files = {f"c/{f['frame_id']}.json": json.dumps(f["instances"]) for f in mmpose_frames(poses[..., :2])}
    assert_same(read(tmp_path, files)[1][0], poses)


def test_the_performer_comes_first_in_every_format_with_several_people(tmp_path):
    mover, still = in_pixels("coco17", 12), in_pixels("coco17", 12, centre=200, swing=0)
    joints = get_layout("coco17").joints
    header, *rows = wide_rows(still[..., :2], joints)
    both = [
        [*row, who] for who, each in enumerate([rows, wide_rows(mover[..., :2], joints)[1:]]) for row in each
    ]
    for files in (
        {"a.json": alphapose(still, mover)},
        {"m.json": json.dumps(mmpose_frames(still[..., :2], mover[..., :2]))},
        {"d.csv": deeplabcut([with_confidence(still), with_confidence(mover)], joints)},
        {"p.pkl": pickle.dumps([{"keypoint": np.stack([still, mover])[..., :2]}])},
        {"t.csv": table([[*header, "person"], *both])},
    ):
        assert_same(read(tmp_path, files)[1], np.stack([mover, still]))


@pytest.mark.parametrize(("channels", "extra"), [(2, ()), (2, (0.8,)), (3, (0.8, 4))])
def test_yolo_with_or_without_visibility_confidence_and_id(tmp_path, channels, extra):
    files = yolo(COCO, channels, extra)
    cells = files["labels/clip_2.txt"].split()
    cells[5:7] = "0", "0"
    read(tmp_path, files | {"labels/clip_2.txt": " ".join(cells), "labels/clip_3.txt": ""})
    expected = COCO.copy()
    expected[1, 0] = expected[2] = np.nan
    np.testing.assert_allclose(
        read_recording(tmp_path / "labels", size=(1280, 720)).coordinates[0], expected, 1e-5
    )


def test_deeplabcut_s_likelihood_is_never_depth_and_names_come_in_any_order(tmp_path):
    joints = ["nose", *(f"{part}_{side}" for part in ("shoulder", "elbow", "hip") for side in "LR"), "ball"]
    order = [0, 5, 6, 7, 8, 11, 12, 16]
    values = with_confidence(COCO[:, order])
    values[2, 1, 2] = 0.01
    recording, _ = read(tmp_path, {"c.csv": deeplabcut([values[:, ::-1]], joints[::-1])}, "coco17")
    assert recording.is_flat
    assert kinds(recording) == ["ignored_points"]
    assert_same(recording.coordinates[0, 0, recording.layout.find("nose")], COCO[0, 0])
    assert np.isnan(recording.coordinates[0, 2, recording.layout.find("left_shoulder")]).all()


def test_movenet_rows_are_ordered_by_their_images_and_may_have_scores(tmp_path):
    poses = in_pixels("coco17", 12)
    rows = sorted([f"frame{at}.png", *row] for at, row in enumerate(kinect_rows(with_confidence(poses))))
    assert_same(read(tmp_path, {"c.csv": table(rows)})[1][0], poses)


@pytest.mark.parametrize("separator", ["\t", ","])
def test_trc_has_a_rate_gaps_and_markers_that_are_no_joints(tmp_path, separator):
    poses = np.concatenate([MARKED[:, 7:] + 0.05, MARKED], axis=1)
    poses[2, -1] = np.nan
    text = trc(poses, ["r_knee_study", "L_knee_study", *MARKERS], 100, separator)
    recording, _ = read(tmp_path, {"c.trc": text})
    assert (recording.fps, recording.layout.up, kinds(recording)) == (100, "y", ["ignored_points"])
    assert_same(recording.coordinates[0, :, recording.layout.find("right_knee")], poses[:, -1])


def test_a_trc_from_a_laboratory_has_z_up(tmp_path):
    joints = get_layout("coco17").joints[5:]
    recording, _ = read(tmp_path, {"c.trc": trc(1000 * person("coco17")[:, 5:, [0, 2, 1]], joints)})
    assert (recording.layout.up, recording.notices) == ("z", [])


def test_azure_kinect_s_names_and_times(tmp_path):
    renamed = {"spine": "spine_navel", "upper_spine": "spine_chest"}
    names = [renamed.get(j, j).replace("collar", "clavicle") for j in get_layout("azure32").joints]
    names = [
        re.sub(r"(left|right)_(.*)", r"\2_\1", name).replace("hand_tip", "handtip").upper() for name in names
    ]
    recording, clip = read(tmp_path, {"c.json": azure(AZURE[:, ::-1], names[::-1])})
    assert (recording.layout, recording.fps) == (get_layout("azure32"), 15)
    assert_same(clip[0], AZURE)


def test_pyskl_s_third_number_is_depth_unless_it_is_a_score(tmp_path):
    solid = person("coco17") * (1, -1, 1)
    scored = with_confidence(COCO)
    scored[:, 3, 2] = 0
    assert_same(pyskl.read_keypoints(annotation(solid))[0], solid)
    assert_same(read(tmp_path, {"a.pkl": pickle.dumps(annotation(solid))})[1][0], solid)
    expected = np.where(scored[..., 2:] > 0, COCO, np.nan)
    assert_same(pyskl.read_keypoints(annotation(scored))[0], expected[..., :2])
    for entry in (annotation(scored), annotation(COCO[..., :2], keypoint_score=scored[None, ..., 2])):
        assert_same(read(tmp_path, {"b.pkl": pickle.dumps([entry])})[1][0], expected)


def test_pyskl_s_compressed_form_and_its_frame_rate(tmp_path):
    still = in_pixels("coco17", centre=200, swing=0)
    rows, frames = with_confidence(np.concatenate([still[:4], COCO])), np.r_[:4, :6]
    entry = {"frame_dir": "a", "keypoint": rows, "frame_inds": frames, "fps": 25}
    recording, clip = read(tmp_path, {"c.pkl": pickle.dumps(entry)})
    assert recording.fps == 25
    assert_same(clip[0], COCO)
    assert_same(clip[1, :4], still[:4])


def test_a_folder_of_several_videos_json_files_is_named_as_such(tmp_path):
    with pytest.raises(InputError, match=r"holds several recordings, such as .*a\.json"):
        read(tmp_path, {f"c/{video}.json": alphapose(COCO) for video in "ab"})


def test_movenet_s_own_order_of_y_and_x_is_pointed_out(tmp_path):
    rows = ([f"{at}.jpg", *row] for at, row in enumerate(kinect_rows(COCO[..., [1, 0]])))
    assert "swap x and y" in read(tmp_path, {"c.csv": table(rows)})[0].notices[0].message


def test_one_clip_of_a_pyskl_pickle_is_named_as_the_message_says(tmp_path):
    clips = [annotation(COCO[..., :2], "p1/raise"), annotation(COCO[::-1, :, :2], "p1/lower")]
    with pytest.raises(InputError, match="holds 2 PYSKL clips") as refusal:
        read(tmp_path, {"all.pkl": pickle.dumps({"split": {}, "annotations": clips})})
    assert_same(read_recording(re.search(r"as in (\S+),", str(refusal.value))[1]).coordinates[0], COCO)
    assert_same(read_recording(tmp_path / "all.pkl/p1/lower").coordinates[0], COCO[::-1])
    with pytest.raises(InputError, match="is not among the pickle's clips"):
        read_recording(tmp_path / "all.pkl/p2")


@pytest.mark.parametrize(("width", "height"), [(1280, 720), (720, 1280)])
def test_the_picture_s_size_restores_a_body_s_proportions(tmp_path, width, height):
    pixels = person("mediapipe33") * (300, -300, 300) + np.array([360, 650, 0])
    recording, _ = read(tmp_path, {"c.csv": table(wide_rows(pixels / (width, height, width)))})
    assert kinds(recording) == ["picture_size"]
    sized = read_recording(tmp_path / "c.csv", size=(width, height))
    assert not sized.notices
    np.testing.assert_allclose(sized.coordinates[0], pixels, atol=1e-3)


def test_metres_need_no_picture_and_ignore_its_size(tmp_path):
    world = (person("mediapipe33") - np.array([0, 0.93, 0])) * (1, -1, 1)
    assert not read(tmp_path, {"c.csv": table(wide_rows(world))})[0].notices
    assert_same(read_recording(tmp_path / "c.csv", size=(1280, 720)).coordinates[0], world)


@pytest.mark.parametrize(
    "content",
    [
        [{"image_id": 1, "keypoints": [1, 2]}],
        [{"image_id": 1, "keypoints": [1, 2, 3]}, 5],
        [{"image_id": "a1", "keypoints": [1, 2, 3]}, {"image_id": "b1", "keypoints": [1, 2, 3]}],
        [{"frame_id": None, "instances": []}],
        [{"frame_id": [1, 2], "instances": []}],
        [{"instances": [{"keypoints": "none"}]}],
        [{"instances": 3}],
        {"frames": [{"bodies": [{}]}]},
        {"frames": [{"bodies": []}]},
        {"joint_names": ["PELVIS"], "frames": [{"bodies": [{"joint_positions": [[1, 2, 3]] * 2}]}]},
    ],
)
def test_damaged_json_is_refused_by_name(tmp_path, content):
    with pytest.raises(InputError, match=r"c\.json"):
        read(tmp_path, {"c.json": json.dumps(content)})
