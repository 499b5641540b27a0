"""Names decide the layout, then the body does. A count alone never does."""

import re
import zipfile

import numpy as np
import pytest

from fedgraph.data import read_recording
from fedgraph.data.formats.common.layout_choice import LayoutError
from fedgraph.data.formats.detection import read_array
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names
from tests.data.bodies import in_camera, in_pixels, only, person, with_confidence
from tests.data.recordings import assert_same, kinds, kinect_rows, npy, openpose_files, read, table, wide_rows

KINECT, COCO = in_camera("ntu25", 12), in_pixels("coco17")
SENSOR_NAMES = {"pelvis": "SpineBase", "spine": "SpineMid", "thorax": "SpineShoulder"}
KINECT_NAMES = [
    SENSOR_NAMES.get(joint) or re.sub(r"(left|right)_(.*)", r"\2_\1", joint).title().replace("_", "")
    for joint in get_layout("ntu25").joints
]
SHUFFLE = np.random.default_rng(1).permutation(25)
UPPER_BODY = ("nose", "eye", "ear", "head", "neck", "thorax", "shoulder", "elbow", "wrist", "hand", "thumb")
CONDITIONS = {
    "standing": person,
    "seated": lambda layout: person(layout, seated=True),
    "lying": lambda layout: person(layout)[..., [0, 2, 1]],
    "flat": lambda layout: in_pixels(layout)[..., :2],
    "from the side": lambda layout: person(layout, seated=True)[..., [2, 1]],
    "a child in millimetres": lambda layout: 600 * person(layout),
    "noisy": lambda layout: person(layout) + np.random.default_rng(0).normal(0, 0.02, person(layout).shape),
}


@pytest.mark.parametrize("condition", CONDITIONS)
def test_every_shipped_layout_is_told_by_the_body_alone(condition):
    for layout in layout_names():
        recording = read_array(CONDITIONS[condition](layout) + 2, "c")
        assert (recording.layout.name, "not_a_body" in kinds(recording)) == (layout, False)


def test_thighs_that_point_at_the_camera_are_still_a_body_s():
    for layout in layout_names():
        poses = in_pixels(layout, seated=True)
        assert "not_a_body" not in kinds(read_array(poses, "c", [get_layout(layout)]))


def test_a_kinect_that_tracks_only_the_upper_body_is_in_its_own_order(tmp_path):
    rows = kinect_rows(np.nan_to_num(only(in_camera("ucla20"), "ucla20", *UPPER_BODY)))
    recording, _ = read(tmp_path, {"c.txt": table(rows)})
    assert (recording.layout.name, recording.notices) == ("ucla20", [])


@pytest.mark.parametrize("layout", ["ntu25", "body25", "coco17", "h36m17"])
def test_an_upper_body_is_enough_where_the_layouts_differ_in_it(layout):
    assert read_array(only(in_pixels(layout), layout, *UPPER_BODY), "c").layout.name == layout


def test_where_two_layouts_fit_the_user_is_asked_and_the_answer_works():
    poses = only(in_pixels("body25b"), "body25b", "nose", "eye", "ear", "shoulder", "elbow", "wrist")
    with pytest.raises(LayoutError, match=r"could be body25b or mmasd25\. Say which with --layout"):
        read_array(poses, "c")
    assert not read_array(poses, "c", [get_layout("mmasd25")]).notices


@pytest.mark.parametrize(
    ("true", "declared"),
    [("h36m17", "coco17"), ("coco17", "h36m17"), ("ntu25", "body25"), ("ucla20", "utd20")],
)
def test_a_declared_layout_that_is_plainly_wrong_is_refused_and_the_remedy_works(true, declared):
    with pytest.raises(LayoutError, match=f"look more like {true}. Pass --layout {true}"):
        read_array(person(true) + 2, "c", [get_layout(declared)])
    assert "not_a_body" not in kinds(read_array(person(true) + 2, "c", [get_layout(true)]))


def test_openpose_s_two_layouts_of_25_joints(tmp_path):
    files = openpose_files("c", in_pixels("body25b")[:, None])
    with pytest.raises(LayoutError, match="Pass --layout body25b"):
        read(tmp_path, files, "body25")
    for declared in ("body25b", "ntu25"):
        assert read(tmp_path, files, declared)[0].layout.name == "body25b"


@pytest.mark.parametrize("poses", [KINECT[:, SHUFFLE], np.random.default_rng(0).normal(size=(12, 25, 3))])
def test_what_is_no_body_is_refused_unless_its_layout_is_declared(tmp_path, poses):
    for files in ({"c.npy": npy(poses)}, {"c.txt": table(kinect_rows(poses))}):
        with pytest.raises(LayoutError, match="not a body's"):
            read(tmp_path, files)
        recording, clip = read(tmp_path, files, "ntu25")
        assert "not_a_body" in kinds(recording)
        assert_same(clip[0], poses)


@pytest.mark.parametrize("joints", [KINECT_NAMES, [f"p{joint}" for joint in range(25)]])
def test_a_user_s_own_layout_is_checked_with_or_without_known_names(joints):
    own = Layout("own", joints, get_layout("ntu25").bones, 0)
    assert not read_array(KINECT, "c", [own]).notices
    assert "not_a_body" in kinds(read_array(KINECT[:, SHUFFLE], "c", [own]))


def test_a_layout_file_reads_what_no_shipped_layout_has(tmp_path):
    files = {"c.npy": npy(KINECT[:, :5])}
    with pytest.raises(LayoutError, match="pass --layout FILE"):
        read(tmp_path, files)
    (tmp_path / "own.yaml").write_text(
        "joints: [a, b, c, d, e]\nbones: [[0, 1], [1, 2], [2, 3], [2, 4]]\nroot: 0"
    )
    assert_same(read(tmp_path, files, tmp_path / "own.yaml")[1][0], KINECT[:, :5])


def test_human36m_takes_its_up_axis_from_the_body(tmp_path):
    poses = person("h36m17")
    for turned, up in ((poses * (1, -1, 1), "-y"), (poses, "y"), (poses[..., [0, 2, 1]], "z")):
        recording = read_array(turned, "c")
        assert (recording.layout.name, recording.layout.up, kinds(recording)) == ("h36m17", up, ["layout"])
        assert read_array(turned, "c", [get_layout("h36m17")]).layout.up == up
        for rows in (kinect_rows(turned + 1e-3), wide_rows(turned)):
            assert read(tmp_path, {"c.csv": table(rows)})[0].layout.up == up


def test_an_upside_down_body_is_named_and_a_lying_one_is_not():
    ntu = [get_layout("ntu25")]
    assert "write -y in the manifest's `up`" in read_array(KINECT * (1, -1, 1), "c", ntu).notices[0].message
    assert kinds(read_array(person("ntu25")[..., [0, 2, 1]], "c", ntu)) == ["up_axis"]
    assert not read_array(person("ntu25")[..., [0, 2, 1]] + 2, "c", ntu).notices
    swapped = (COCO / (1280, 720, 1))[..., [1, 0]]
    assert any("swap x and y" in notice.message for notice in read_array(swapped, "c").notices)


@pytest.mark.parametrize(
    "heading", ["{}_{}", "{}{}", "JointType.{}.Position.{}", "{} {} (m)", "{1}_{0}", "body0/{}/{}"]
)
@pytest.mark.parametrize("case", [str, str.upper])
def test_named_columns_are_matched_under_any_spelling_and_order(tmp_path, heading, case):
    header = [case(heading.format(name, axis)) for name in KINECT_NAMES for axis in "XYZ"]
    order = np.argsort(header)
    rows = [[row[at] for at in order] for row in (header, *kinect_rows(KINECT))]
    recording, clip = read(tmp_path, {"c.csv": table(rows)})
    assert (recording.layout, recording.notices) == (get_layout("ntu25"), [])
    assert_same(clip[0], KINECT)


@pytest.mark.parametrize("lower", [[list("xyz") * 25], []], ids=["with axes", "names alone"])
def test_names_in_a_row_of_their_own_are_used(tmp_path, lower):
    names = [cell for at in SHUFFLE for cell in (KINECT_NAMES[at], "", "")]
    assert_same(
        read(tmp_path, {"c.csv": table([names, *lower, *kinect_rows(KINECT[:, SHUFFLE])])})[1][0], KINECT
    )


@pytest.mark.parametrize("declared", [[], ["utd20"]])
def test_kinect_v1_s_names_are_ucla20_whatever_is_declared(tmp_path, declared):
    poses, names = in_camera("ucla20"), ["HipCenter", "Spine", "ShoulderCenter", *KINECT_NAMES[3:20]]
    header = ["Timestamp", *(name + axis for name in names for axis in "XYZ"), "Action"]
    rows = [[1000 + 40 * at, *row, "wave"] for at, row in enumerate(kinect_rows(poses))]
    recording, clip = read(tmp_path, {"c.csv": table([header, *rows])}, *declared)
    assert (recording.layout.name, recording.fps) == ("ucla20", 25)
    assert_same(clip[0], poses)


def test_a_header_behind_numpy_s_comment_mark_is_over_the_right_columns(tmp_path):
    header, *rows = (row[1:] for row in wide_rows(KINECT[:, SHUFFLE], [KINECT_NAMES[at] for at in SHUFFLE]))
    assert_same(read(tmp_path, {"c.txt": table([["#", *header], *rows], " ")})[1][0], KINECT)
    with pytest.raises(InputError, match="may be over the wrong columns"):
        read(tmp_path, {"c.csv": table([["time", *header], *rows])})


@pytest.mark.parametrize(
    ("heading", "cell"),
    [("fps", lambda at: 25), ("frame_time", lambda at: at / 25), ("Time (seconds)", lambda at: at / 25)],
)
def test_the_frame_rate_is_taken_from_a_column(tmp_path, heading, cell):
    header, *rows = wide_rows(KINECT, KINECT_NAMES)
    text = table([[*header, heading], *([*row, cell(at)] for at, row in enumerate(rows))])
    assert read(tmp_path, {"c.csv": text})[0].fps == 25


def test_long_tables_with_position_columns_or_holistic_s_hands(tmp_path):
    rows = [[at, KINECT_NAMES[joint], *KINECT[at, joint]] for at in range(12) for joint in SHUFFLE]
    header = ["Frame", "JointType", "PositionX", "PositionY", "PositionZ"]
    assert_same(read(tmp_path, {"c.csv": table([header, *rows])})[1][0], KINECT)
    poses, parts = in_pixels("mediapipe33"), (("left_hand", 21), ("pose", 33))
    rows = [[at, part, j, *poses[at, j]] for at in range(6) for part, count in parts for j in range(count)]
    header = ["frame", "type", "landmark_index", "x", "y", "z"]
    assert_same(read(tmp_path, {"c.csv": table([header, *rows])})[1][0], poses)


@pytest.mark.parametrize("header", [True, False])
@pytest.mark.parametrize("lines", [[4], [4, 9]])
def test_a_stray_quote_does_not_hide_a_recording_s_rows(tmp_path, header, lines):
    rows = wide_rows(KINECT, KINECT_NAMES)[not header :]
    text = table([*row, '"wave' if line in lines else "wave"] for line, row in enumerate(rows, 1))
    with pytest.raises(InputError, match="line 4: a quote is opened and not closed"):
        read(tmp_path, {"c.csv": text})
    assert_same(read(tmp_path, {"c.csv": text.replace('"wave', '"wave"')})[1][0], KINECT)


def test_states_orientations_and_extra_points_beside_named_joints(tmp_path):
    fields = ["X", "Y", "Z", "TrackingState", "Orientation_X", "Orientation_Y", "Orientation_Z"]
    header = [f"{name}_{field}" for name in KINECT_NAMES for field in fields] + ["com_x", "com_y", "com_z"]
    rows = [
        [
            cell
            for at, point in enumerate(pose)
            for cell in (*point, "Tracked" if at else "NotTracked", 0, 0, 1)
        ]
        + [1, 2, 3]
        for pose in KINECT.tolist()
    ]
    recording, clip = read(tmp_path, {"c.csv": table([header, *rows])})
    assert "left out: com" in recording.notices[0].message
    assert np.isnan(clip[0, :, 0]).all()
    assert_same(clip[0, :, 1:], KINECT[:, 1:])


def test_mediapipe_s_enum_names_in_alphabetical_order(tmp_path):
    poses = in_pixels("mediapipe33")
    names = [
        f"PoseLandmark.{j.replace('foot', 'foot_index').upper()}" for j in get_layout("mediapipe33").joints
    ]
    order = np.argsort(names)
    assert_same(read(tmp_path, {"c.csv": table(wide_rows(poses[:, order], sorted(names)))})[1][0], poses)


def test_unknown_names_never_fall_back_on_a_count(tmp_path):
    names = [f"PunktA{chr(97 + joint)}" for joint in range(25)]
    files = {"c.csv": table(wide_rows(KINECT[:, SHUFFLE], [names[at] for at in SHUFFLE]))}
    for declared in ([], ["ntu25"]):
        with pytest.raises(LayoutError, match=r"names its points punkt_.*that uses these names"):
            read(tmp_path, files, *declared)
    assert_same(read(tmp_path, files, Layout("own", names, get_layout("ntu25").bones, 0))[1][0], KINECT)


def test_two_sets_of_named_joints_are_refused(tmp_path):
    names = [f"{who}_{name}" for who in ("child", "adult") for name in KINECT_NAMES]
    with pytest.raises(InputError, match="several sets of joints"):
        read(tmp_path, {"c.csv": table(wide_rows(np.tile(KINECT, (1, 2, 1)), names))})


def test_seventeen_numbered_points_are_whichever_gives_a_body(tmp_path):
    first = in_pixels("mediapipe33")[:, :17]
    recording, clip = read(tmp_path, {"c.csv": table(wide_rows(first))})
    assert recording.layout.joints == get_layout("mediapipe33").joints[:17]
    assert_same(clip[0], first)
    assert read(tmp_path, {"c.csv": table(wide_rows(COCO))})[0].layout.name == "coco17"
    noise = {"c.csv": table(wide_rows(np.random.default_rng(0).random((9, 17, 3))))}
    with pytest.raises(LayoutError, match="could be coco17 or h36m17 or mediapipe33"):
        read(tmp_path, noise)
    assert read(tmp_path, noise, "mediapipe33")[0].layout.joints == recording.layout.joints


def beside(poses, before=(), after=()):
    """Each joint's numbers between others, which may differ from joint to joint."""
    fields = [
        np.broadcast_to(np.reshape(value, (-1, 1)), (*poses.shape[:2], 1)) for value in (*before, *after)
    ]
    return kinect_rows(np.concatenate([*fields[: len(before)], poses, *fields[len(before) :]], axis=2))


PLAIN = kinect_rows(KINECT)
BARE_TABLES = {
    "pandas' header": [list(range(75)), *PLAIN],
    "pandas' header and index": [["", *range(75)], *([at, *row] for at, row in enumerate(PLAIN))],
    "a header from 1": [list(range(1, 76)), *PLAIN],
    "a clock": [[f"10:00:00.{40 * at:03}", *row] for at, row in enumerate(PLAIN)],
    "frame, time and id": [[at, at / 25, 72057594037927936, *row] for at, row in enumerate(PLAIN)],
    "a label at the end": [[*row, "wave"] for row in PLAIN],
    "a class at the end": [[*row, 3] for row in PLAIN],
    "quaternions": beside(KINECT, after=(0, 0.6, 0, 0.8)),
    "quaternions and states": beside(KINECT, after=(0, 0.6, 0, 0.8, 2)),
    "states and a spare 0": [[*row, 0] for row in beside(KINECT, after=[2])],
    "states first": beside(KINECT, before=[2]),
    "indices from 1": beside(KINECT, before=[range(1, 26)]),
    "a repeated frame": [[max(at - 1, 0), *row] for at, row in enumerate([PLAIN[0], *PLAIN])],
}


@pytest.mark.parametrize("form", BARE_TABLES)
@pytest.mark.parametrize("declared", [[], ["ntu25"]])
def test_other_columns_beside_bare_joints(tmp_path, form, declared):
    recording, clip = read(tmp_path, {"c.csv": table(BARE_TABLES[form])}, *declared)
    assert recording.layout == get_layout("ntu25")
    assert recording.fps == (25 if form in ("a clock", "frame, time and id") else None)
    assert_same(clip, KINECT[None])


def test_a_time_and_indexed_joints_with_z_up(tmp_path):
    poses = person("ntu25")[..., [0, 2, 1]] + (0, 0.3, 0)
    rows = [[10 + at / 30, *row] for at, row in enumerate(beside(poses, before=[range(25)]))]
    recording, clip = read(tmp_path, {"c.csv": table(rows, "\t")})
    assert (recording.layout.name, recording.layout.up, recording.fps) == ("ntu25", "z", 30)
    assert_same(clip[0], poses)


def test_a_repeated_frame_under_a_header_is_left_out_with_a_warning(tmp_path):
    header, *rows = wide_rows(KINECT, KINECT_NAMES)
    recording, clip = read(tmp_path, {"c.csv": table([header, *rows[:4], *rows[3:]])})
    assert kinds(recording) == ["repeated_frames"]
    assert_same(clip, KINECT[None])
    with pytest.raises(InputError, match="11 of its 12 rows repeat a frame number"):
        read(tmp_path, {"c.csv": table([header, *([0, *row[1:]] for row in rows)])})
    assert_same(read(tmp_path, {"c.csv": table(row[1:] for row in (header, *rows))})[1], KINECT[None])


def test_a_jump_in_the_frame_numbers_is_refused_before_anything_is_allocated(tmp_path):
    rows = [[number, *row] for number, row in zip((0, 1, 1_999_999), PLAIN, strict=False)]
    with pytest.raises(
        InputError, match="holds 3 frames, but their numbers span 2,000,000: they jump from 1"
    ):
        read(tmp_path, {"c.txt": table(rows)})


def test_offsets_from_each_parent_are_refused_with_any_layout(tmp_path):
    offsets = np.zeros((4, 22, 3))
    offsets[:, range(22), np.arange(22) // 8] = np.arange(10, 32)
    offsets[:, 0] = (-3, 86, -236)
    own = Layout("own", [f"j{joint}" for joint in range(22)], [(j, j + 1) for j in range(21)], 0)
    for declared in ([], [own], ["mediapipe33"]):
        with pytest.raises(InputError, match="offsets from each joint's parent, not positions"):
            read(tmp_path, {"c.txt": table(kinect_rows(offsets))}, *declared)


@pytest.mark.parametrize("size", [(1, 1, 1), (1280, 720, 1)], ids=["pixels", "fractions"])
@pytest.mark.parametrize("layout", ["coco18", "body25", "mediapipe33"])
def test_a_confidence_is_not_read_as_depth(tmp_path, size, layout):
    expected = in_pixels(layout) / size
    values = with_confidence(expected)
    values[..., 2] = np.random.default_rng(0).uniform(0.5, 1, values.shape[:2])
    values[:, 4, 2], expected[:, 4] = 0, np.nan
    for files in ({"c.npy": npy(values)}, {"c.txt": table(kinect_rows(values))}):
        recording, clip = read(tmp_path, files)
        assert (recording.layout.name, "third_channel" in kinds(recording)) == (layout, size[0] > 1)
        assert_same(clip[0], expected)


THIRD_NUMBERS = {
    "COCO's visibility": (lambda scores: 1 + (scores > 0.7), []),
    "percentages": (lambda scores: 100 * scores, ["third_channel"]),
    "unbounded scores": (lambda scores: 8 * scores, ["third_channel"]),
}


@pytest.mark.parametrize("kind", THIRD_NUMBERS)
def test_a_confidence_beside_pixels_need_not_end_at_1(kind):
    scaled, warnings = THIRD_NUMBERS[kind]
    values, expected = COCO.copy(), COCO.copy()
    values[..., 2] = scaled(np.random.default_rng(0).uniform(0.5, 1, COCO.shape[:2]))
    values[:, 4, 2], expected[:, 4] = 0, np.nan
    recording = read_array(values, "c", [get_layout("coco17")])
    assert kinds(recording) == warnings
    assert_same(recording.coordinates[0], expected)


def test_metres_beside_pixels_and_centimetres_stay_depth():
    mixed = COCO + in_camera("coco17") * (0, 0, 1)
    recording = read_array(mixed, "c", [get_layout("coco17")])
    assert kinds(recording) == ["third_channel"]
    assert_same(recording.coordinates[0], mixed)
    centimetres = person("coco17") * (100, -100, 100) + np.array([0, 90, 60])
    assert_same(read_array(centimetres, "c").coordinates[0], centimetres)


@pytest.mark.parametrize("sentinel", [-1, -9999, 9999])
@pytest.mark.parametrize(
    ("poses", "confidence", "channels"), [(COCO, 0.9, 2), (KINECT, 2, 3)], ids=["2D", "3D"]
)
def test_one_sentinel_does_not_change_what_a_confidence_is(tmp_path, sentinel, poses, confidence, channels):
    values, expected = with_confidence(poses, confidence, channels), poses.copy()
    values[3, 4], expected[3, 4] = sentinel, np.nan
    for files in ({"c.npy": npy(values)}, {"c.txt": table(kinect_rows(values))}):
        recording, _ = read(tmp_path, files)
        assert set(kinds(recording)) - {"layout"} == {"outlier"}
        assert_same(recording.coordinates[0], expected)


def test_a_column_called_z_may_hold_confidences(tmp_path):
    joints, values = get_layout("coco17").joints, with_confidence(COCO)
    recording, clip = read(tmp_path, {"c.csv": table(wide_rows(values, joints))})
    assert kinds(recording) == ["third_channel"]
    assert_same(clip[0], COCO)
    header = [f"{joint}_{field}" for joint in joints for field in "xyzv"]
    rows = kinect_rows(with_confidence(values, channels=3))
    assert_same(read(tmp_path, {"c.csv": table([header, *rows])})[1][0], values)


@pytest.mark.parametrize("others", [[], [0 * KINECT], [KINECT + np.array([1, 0.02, 0.3])]], ids=range(3))
def test_an_array_with_channels_first_is_refused_and_the_remedy_works(others):
    values = np.stack([KINECT, *others]).transpose(3, 1, 2, 0)
    with pytest.raises(InputError, match=r"array\.transpose\(3, 1, 2, 0\)"):
        read_array(values, "c", [get_layout("ntu25")])
    assert_same(read_array(values.transpose(3, 1, 2, 0), "c").coordinates[0], KINECT)
    three = np.stack([in_pixels("coco17", centre=centre)[..., :2] for centre in (200, 640, 1000)])
    assert len(read_array(three, "c").coordinates) == 3


def test_depth_between_0_and_1_is_not_read_as_a_confidence():
    near = person("coco17", seated=True) * (0.5, -0.5, 0.5) + np.array([0.5, 0.95, 0.3])
    assert_same(read_array(near, "c").coordinates[0], near)
    far = near + np.array([0, 0, 0.6])
    assert "add a fourth number" in read_array(far, "c").notices[1].message
    assert_same(read_array(with_confidence(far, 1, channels=3), "c").coordinates[0], far)


def test_every_utkinect_recording_is_one_person_with_every_frame_number(real_data):
    path = real_data / "utkinect" / "joints.zip"
    with zipfile.ZipFile(path) as archive:
        numbers = {
            n: {int(line.split()[0]) for line in archive.open(n)} for n in archive.namelist() if "_s" in n
        }
    assert len(numbers) == 10
    for name, expected in numbers.items():
        recording = read_recording(path / name)
        assert (recording.layout.name, kinds(recording)) == ("ucla20", ["repeated_frames"])
        assert {recording.frames[at] for at in recording.tracks[0].frames} == expected
