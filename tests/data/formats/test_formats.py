"""What each pose tool writes, from detecting the format to the clip."""

import io
import json
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgraph.data.formats.common.frame_numbers import place_frames
from fedgraph.data.formats.common.limits import MAX_FRAMES
from fedgraph.data.formats.common.numpy_files import read_npy
from fedgraph.data.formats.common.safe_pickle import load_pickle
from fedgraph.data.formats.detection import read_path
from fedgraph.data.formats.openpose import found_points, read_openpose_frame
from fedgraph.errors import InputError
from tests.data.datasets.mmasd.trees import npz
from tests.data.recordings import (
    assert_same,
    kinect_rows,
    movement,
    npy,
    openpose_files,
    read,
    table,
    wide_rows,
)
from tests.data.stores import zipped

KINECT, MEDIAPIPE, ROMP = map(movement, ("ntu25", "mediapipe33", "romp71"))
PIXELS = movement("body25", frames=30) * (300, 300, 0)


@pytest.mark.parametrize("layout", ["coco17", "coco18", "smpl24", "mediapipe33", "romp71"])
@pytest.mark.parametrize("channels", [2, 3])
def test_an_array_s_layout_is_inferred_where_only_one_fits(tmp_path, layout, channels):
    moved = movement(layout)
    recording, clip = read(tmp_path, {"clip.npy": npy(moved[..., :channels])})
    assert (recording.layout.name, recording.is_flat) == (layout, channels == 2)
    assert f"taken to be {layout}" in recording.notices[0].message
    assert_same(clip[0, ..., :channels], moved[..., :channels])


def test_an_array_keeps_its_persons_in_order(tmp_path):
    pair = np.stack([KINECT, KINECT + 1])
    pair[0, :2] = np.nan
    assert_same(read(tmp_path, {"clip.npz": npz(anything=pair)}, "ntu25")[1], pair)


def test_zeros_are_missing_unless_the_clip_was_centred_on_that_joint(tmp_path):
    lost, centred = KINECT.copy(), KINECT - KINECT[:, :1]
    lost[:, 3] = lost[2, 5] = 0
    clip = read(tmp_path, {"lost.npy": npy(lost)}, "ntu25")[1][0]
    assert np.isnan(clip[:, 3]).all()
    assert_same(clip[2, 5], KINECT[[1, 3], 5].mean(axis=0))
    assert_same(read(tmp_path, {"centred.npy": npy(centred)}, "ntu25")[1][0], centred)


@pytest.mark.parametrize("key", ["pose_keypoints_2d", "pose_keypoints"])
def test_openpose_people_are_tracked_and_a_passer_by_is_dropped(tmp_path, key):
    main, other, passer = (PIXELS + np.array([x, 0, 0]) for x in (0, 900, -900))
    main[:, 24] = other[:3] = np.nan
    frames = [[main[at], other[at]][:: (-1) ** at] + [passer[at]] * (at == 7) for at in range(30)]
    recording, clip = read(tmp_path, openpose_files("take", frames, key) | {"take/render.png": b""})
    assert (recording.layout.name, recording.is_flat) == ("body25", True)
    assert_same(clip, np.stack([main, other]))
    assert len(recording.people(recording.span())[1]) == 1


def test_short_gaps_are_filled_and_long_ones_stay(tmp_path):
    files = openpose_files("take", [[] if 10 <= at < 25 else [pose] for at, pose in enumerate(PIXELS)])
    names = list(files)
    del files[names[2]]
    recording, clip = read(tmp_path, files | {names[5]: b'{"people": ['})
    assert_same(clip[0, [2, 5]], (PIXELS[[1, 4]] + PIXELS[[3, 6]]) / 2)
    assert np.flatnonzero(np.isnan(clip[0, :, 0, 0])).tolist() == list(range(10, 25))
    assert "1 unreadable frame(s)" in recording.notices[0].message


@pytest.mark.parametrize("name", ["{:08}.npz", "{:08}__2_0.1.npz", "video_results.npz"])
def test_romp_and_bev_people_are_placed_by_their_translation(tmp_path, name):
    people = np.stack([ROMP, ROMP[::-1]], axis=1)
    places = np.array([[-2.0, 0, 5], [2, 0, 7]])
    frames = [
        {"joints": people[at, :: (-1) ** at], "cam_trans": places[:: (-1) ** at]} for at in range(len(ROMP))
    ]
    files = {f"out/{name.format(at)}": npz(results=frame) for at, frame in enumerate(frames)}
    if name == "video_results.npz":
        files = {f"out/{name}": npz(results={f"{at:08}.jpg": frame for at, frame in enumerate(frames)})}
    recording, clip = read(tmp_path, files)
    assert (recording.layout.name, recording.layout.up) == ("romp71", "-y")
    assert_same(clip, people.swapaxes(0, 1) + (places * (1, 1, 0))[:, None, None])


def test_a_romp_video_too_large_to_load_is_read_from_its_frames(tmp_path, monkeypatch):
    monkeypatch.setattr("fedgraph.data.formats.detection.MAX_FILE_BYTES", 10)
    files = {f"out/{at:08}.npz": npz(results={"joints": pose[None]}) for at, pose in enumerate(ROMP)}
    assert_same(read(tmp_path, files | {"out/video_results.npz": b"over ten bytes"})[1][0], ROMP)


def test_mediapipe_s_empty_rows_and_invisible_joints_are_missing(tmp_path):
    fields = ("x", "y", "z", "visibility", "presence")
    header = ["frame_number", "timestamp", *(f"landmark_{j}_{field}" for j in range(33) for field in fields)]
    values = np.concatenate([MEDIAPIPE, np.ones((6, 33, 2))], axis=2)
    values[0], values[:, 32, 3] = np.nan, 0.02
    rows = [[at, at / 30, *row] for at, row in enumerate(kinect_rows(values))]
    expected = MEDIAPIPE.copy()
    expected[0] = expected[:, 32] = np.nan
    assert_same(read(tmp_path, {"clip.csv": table([header, *rows])})[1][0], expected)


def test_named_columns_may_be_a_subset_in_any_order(tmp_path):
    joints = ["rightHip", "left_foot_index", "nose"]
    recording, clip = read(tmp_path, {"clip.csv": table(wide_rows(MEDIAPIPE[:, :3], joints))})
    assert recording.layout.joints == ("nose", "right_hip", "left_foot")
    assert_same(clip[0], MEDIAPIPE[:, [2, 0, 1]])


@pytest.mark.parametrize("layout", ["ntu25", "ucla20"])
@pytest.mark.parametrize("numbered", [False, True])
@pytest.mark.parametrize("with_states", [False, True])
def test_kinect_exports(tmp_path, layout, numbered, with_states):
    expected = values = movement(layout)
    if with_states:
        values = np.concatenate([expected, np.full((*expected.shape[:2], 1), 2)], axis=2)
        values[:, 7, 3], expected[:, 7] = 0, np.nan
    rows = [[100 + at] * numbered + row + [""] for at, row in enumerate(kinect_rows(values))]
    recording, clip = read(tmp_path, {"clip.txt": table(rows)})
    assert (recording.layout.name, recording.frames[0]) == (layout, 100 * numbered)
    assert_same(clip[0], expected)


def test_a_cut_off_kinect_line_is_a_named_gap(tmp_path):
    rows = kinect_rows(KINECT)
    recording, clip = read(tmp_path, {"clip.txt": table([*rows[:2], rows[2][:40], *rows[3:]])})
    assert "line 3: not 75 numbers" in recording.notices[0].message
    assert_same(clip[0, 2], KINECT[[1, 3]].mean(axis=0))


def test_a_path_may_run_into_a_zip_and_a_name_that_only_looks_like_one_is_a_file(tmp_path):
    files = openpose_files("a/take", PIXELS[:3, None]) | {"__MACOSX/a/take/._x_1_keypoints.json": b"\0"}
    (tmp_path / "all.zip").write_bytes(zipped(files))
    assert len(read_path(tmp_path / "all.zip" / "a" / "take").frames) == 3
    assert len(read(tmp_path, {"coat.zipping.npy": npy(ROMP)})[0].frames) == len(ROMP)


def test_the_real_samples(real_data):
    signer = read_path(real_data / "pose-tools" / "openpose_body25")
    clip = signer.clip(signer.span())
    assert (signer.layout.name, clip.shape) == ("body25", (1, 9, 25, 3))
    assert np.isnan(clip[:, :, signer.layout.find("left_ankle")]).all()
    squats = read_path(real_data / "pose-tools" / "mediapipe" / "named_subset.csv")
    assert squats.clip(squats.span()).shape == (1, 200, 9, 3)
    assert len(read_path(real_data / "mmasd" / "00000000.npz").tracks) == 3


WIDE = wide_rows(MEDIAPIPE)
REFUSED = [
    (
        {"c.npy": npy(KINECT * np.nan)},
        "could be body25 or body25b or mediapipe33 or mmasd25 or ntu25. Say which with --layout",
    ),
    ({"c.npy": npy(KINECT[:, :9])}, "9 joints, and no shipped layout has as many"),
    ({"c.npy": npy(KINECT.reshape(6, 75))}, r"has shape \(6, 75\)"),
    ({"c.npy": npy(np.ones((50, 2, 33, 3)))}, "50 persons. Put persons first"),
    ({"c.npy": npy(KINECT)[:-9]}, "cut off"),
    ({"c.npy": npy(np.array([[["a", "b"]]]))}, "regular array of numbers"),
    ({"c.npz": npz(a=KINECT, b=KINECT)}, "none is known to be the joints"),
    ({"c/00000000.npz": npz(results={"cam": np.ones((1, 3))})}, "without --calc_smpl"),
    ({"c/hmr4d_results.pt": b""}, "GVHMR output"),
    ({"c.mp4": b""}, "fedgraph data extract"),
    ({"c.c3d": b""}, "Export its markers as TRC"),
    ({"c.csv": zipped({"xl/workbook.xml": b""})}, "is a workbook"),
    ({"c/a.npy": b"", "c/b.npy": b""}, "several recordings"),
    ({"c/a_1.json": b'{"people": []}', "c/b_1.json": b"[]"}, "both frame 1"),
    ({"c.json": b'{"annotations": []}'}, "is JSON that holds an object with the keys 'annotations'"),
    ({"c.json": b'[{"t": 0}]'}, "a list that starts with an object with the keys 't'"),
    ({"c.json": b'{"frames": ['}, "line 1: not JSON"),
    ({"c.pkl": pickle.dumps({"weights": KINECT})}, "holds an object with the keys 'weights'"),
    ({"c.csv": b"path,label\na,b\n"}, "It starts with 'path,label'"),
    ({"c.csv": b"\n"}, "is empty"),
    ({"c.bin": b""}, r"no format that can be read \(.bin\)"),
    ({"c.xlsx": b""}, "is a workbook"),
    (openpose_files("c", [[], []]), "no frame with a person"),
    (openpose_files("c", [[PIXELS[0]] * 257]), "257 people in one frame, over the limit"),
    ({"c.csv": table([*WIDE, WIDE[2]])}, "line 8: line 3 already gave this frame"),
    ({"c.csv": table(WIDE, mark=",")}, "line 2: 199 cells, but the header on line 1 has 100"),
    ({"c.csv": table([*WIDE, [MAX_FRAMES, *WIDE[1][1:]]])}, "2,000,001 frames, over the limit"),
    ({"c.txt": table(kinect_rows(KINECT), mark=",")}, "150 numbers a line"),
]


@pytest.mark.parametrize(("files", "message"), REFUSED, ids=[message[:30] for _, message in REFUSED])
def test_what_cannot_be_read_is_refused_with_its_file_and_cause(tmp_path, files, message):
    with pytest.raises(InputError, match=message) as refusal:
        read(tmp_path, files)
    assert str(refusal.value).startswith(str(tmp_path / "c"))


class CreatesFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


@pytest.mark.parametrize("name", ["c.pkl", "c.npy", "c.npz", "c/00000000.npz"])
def test_a_pickle_that_calls_anything_else_is_refused_and_not_run(tmp_path, name):
    results = {"joints": CreatesFile(tmp_path / "was-run")}
    content = {".pkl": pickle.dumps(results), ".npy": npy(results), ".npz": npz(results=results)}[name[-4:]]
    # NumPy 1 saves with protocol 3, which names a method through getattr.
    with pytest.raises(InputError, match=r"asks for '(pathlib.*touch|builtins.getattr)'.*refused"):
        read(tmp_path, {name: content})
    assert not (tmp_path / "was-run").exists()


@pytest.mark.parametrize("protocol", range(2, pickle.HIGHEST_PROTOCOL + 1))
def test_arrays_and_containers_pass_the_allow_list(protocol):
    values = {"a": [np.asfortranarray(KINECT), KINECT.astype(">f2")], "b": (np.int64(3), None, "é", b"\xff")}
    np.testing.assert_equal(load_pickle(io.BytesIO(pickle.dumps(values, protocol)), "f"), values)


@given(st.integers(0, 127), st.integers(0, 255))
def test_an_array_with_a_damaged_header_is_read_or_refused(place, byte):
    content = bytearray(npy(KINECT))
    content[place] = byte
    try:
        outcome = read_npy(bytes(content), "c.npy").nbytes <= len(content)
    except InputError as error:
        outcome = str(error).startswith("c.npy")
    assert outcome


JSON = st.recursive(
    st.none() | st.booleans() | st.floats() | st.integers() | st.text(max_size=2),
    lambda inner: st.lists(inner, max_size=6) | st.dictionaries(st.just("pose_keypoints_2d"), inner),
    max_leaves=12,
)


@given(JSON)
def test_any_json_is_a_frame_or_is_refused(person):
    try:
        people = read_openpose_frame(json.dumps({"people": [person]}).encode(), "c.json")
        outcome = people is None or not np.isinf(found_points(people)).any()
    except InputError as error:
        outcome = str(error).startswith("c.json")
    assert outcome


@pytest.mark.parametrize("name", ["clip.npy", "clip.txt"])
def test_a_zero_far_from_the_body_is_missing_and_one_within_it_is_the_centre(tmp_path, name):
    def saved(clip):
        return {name: npy(clip) if name.endswith("npy") else table(kinect_rows(clip))}

    centred = KINECT - KINECT[:, :1]
    lost = centred + np.array([0, 0, 3])
    lost[:, 21] = 0
    assert np.isnan(read(tmp_path, saved(lost), "ntu25")[1][0, :, 21]).all()
    assert_same(read(tmp_path, saved(centred), "ntu25")[1][0], centred)


def test_kinect_text_is_not_taken_for_another_tool_s_25_joints(tmp_path):
    assert read(tmp_path, {"clip.txt": table(kinect_rows(KINECT))}, "body25")[0].layout.name == "ntu25"


def test_pixels_with_decimal_commas_between_spaces(tmp_path):
    pixels = np.abs(PIXELS[..., :2]).round(2) + 100
    lines = (" ".join(f"{value:.2f}" for value in frame.ravel()).replace(".", ",") for frame in pixels)
    assert_same(read(tmp_path, {"clip.txt": "\n".join(lines)}, "body25")[1][0, ..., :2], pixels)


@pytest.mark.parametrize(
    ("numbers", "frames"),
    [([100, 102, 105], range(100, 106)), ([0, 33, 67], range(3)), ([0, 1e19, 2e19], range(3))],
)
def test_uneven_frame_numbers_are_kept_and_clock_times_are_not(numbers, frames):
    assert place_frames(numbers, "clip")[0] == frames


def test_a_path_that_does_not_exist_is_not_looked_for_by_its_end(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("new.npy", MEDIAPIPE)
    with pytest.raises(InputError, match="There is no recording"):
        read_path(tmp_path / "unmounted" / "new.npy")


def test_a_number_too_long_for_python_is_refused():
    with pytest.raises(InputError, match="number too long"):
        read_openpose_frame(b'{"people": %s}' % (b"1" * 5000), "frame")
