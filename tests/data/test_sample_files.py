"""Small made-up files, each of which release 0.1.0 misread or refused, give their right values."""

import json
import os
import shutil

import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data import read_recording
from fedgraph.data.body.measurements import measure_body
from fedgraph.data.datasets import get_dataset
from fedgraph.skeleton import get_layout
from tests.data.recordings import assert_same, kinds

NOSE, PELVIS, TABLE_PELVIS = (640, 164, 0), (0, 0.05, 2.6), (0.0989, 0.2051, 2.5008)
# The path, and the layout, up axis, frames, first joint's first position, frame rate and warnings.
RECORDINGS = [
    ("tables/kinect_named.csv", "ntu25", "y", 12, TABLE_PELVIS, None, []),
    ("tables/kinect_repeat_frame.csv", "ntu25", "y", 11, TABLE_PELVIS, None, ["repeated_frames"]),
    ("kinect_named_header/clip.csv", "ucla20", "y", 6, PELVIS, 30, []),
    ("kinect_joint_index/clip.csv", "ntu25", "z", 6, (0, 0.3, 0.96), 30, []),
    ("kinect_quaternions/clip.txt", "ntu25", "y", 6, PELVIS, None, []),
    ("kinect_extra_column/clip.csv", "ntu25", "y", 6, PELVIS, None, []),
    ("openpose_body25b/clip", "body25b", "-y", 6, NOSE, None, []),
    ("h36m17/clip.npy", "h36m17", "-y", 6, (0, -0.05, 0), None, ["layout"]),
    ("deeplabcut_csv/clip.csv", "coco17", "-y", 6, NOSE, None, []),
    ("array_pixel_confidence/clip.npy", "coco18", "-y", 6, NOSE, None, ["layout"]),
    ("bystanders/clip", "body25", "-y", 6, NOSE, None, ["dropped_tracks"]),
    ("pyskl_custom/one_clip.pkl", "coco17", "-y", 6, NOSE, None, []),
    ("pyskl_custom/dataset.pkl/person0_raise", "coco17", "-y", 6, NOSE, None, []),
    ("mmpose_json/clip.json", "coco17", "-y", 6, NOSE, None, []),
    ("mmpose_json/results_clip_3d.json", "h36m17", "z", 6, (0, 0, 0.95), None, []),
    ("alphapose_json/alphapose-results.json", "coco17", "-y", 6, NOSE, None, []),
    ("yolo_txt/labels", "coco17", "-y", 6, (0.5, 164 / 720, 0), None, ["picture_size"]),
    ("holistic_npy_frames/clip", "mediapipe33", "-y", 3, (0.5, 0.225, -0.0211), None, ["picture_size"]),
    ("movenet_headerless/clip.csv", "coco17", "-y", 6, NOSE, None, []),
    ("trc/clip.trc", "coco18", "y", 6, (0, 1.48, 0), 60, []),
    ("azure_kinect_json/clip.json", "azure32", "-y", 6, (0, -50, 2500), 30, []),
]


@pytest.fixture(scope="module")
def cases(real_data):
    folder = real_data.parent / "cases"
    if not folder.is_dir():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"No sample files in {folder}")
    return folder


@pytest.fixture
def info(cli):
    def call(path, *options, dataset="folder"):
        result = cli("data", "info", "--json", "--dataset", dataset, "--data", path, *options)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    return call


def clips(path, dataset="folder"):
    store = get_dataset(dataset).open(DataConfig(dataset, str(path)))
    return np.array([store.clip(at) for at in range(len(store))])


@pytest.mark.parametrize("case", RECORDINGS, ids=lambda case: case[0])
def test_a_recording_has_its_right_values(cases, case):
    path, layout, up, frames, first, fps, warnings = case
    recording = read_recording(cases / path)
    assert (recording.layout.name, recording.layout.up, kinds(recording)) == (layout, up, warnings)
    assert recording.coordinates.shape[1] == frames
    assert not np.isnan(recording.coordinates).any()
    assert_same(recording.coordinates[0, 0, 0], first)
    assert recording.fps == (fps and pytest.approx(fps, rel=0.02))


@pytest.mark.parametrize("table", ["named_sorted", "pandas_noindex", "pandas_default", "clock"])
def test_each_kinect_table_is_the_named_one(cases, table):
    named = read_recording(cases / "tables/kinect_named.csv").coordinates
    assert_same(read_recording(cases / f"tables/kinect_{table}.csv").coordinates, named)


def test_mediapipe_s_tables_are_matched_by_name_or_asked_about(cases):
    plain, enum = (
        read_recording(cases / f"tables/mp_{name}.csv") for name in ("33named_plus_com", "enum_sorted")
    )
    assert plain.layout == enum.layout == get_layout("mediapipe33")
    assert_same(enum.coordinates, plain.coordinates)
    with pytest.raises(ValueError, match=r"could be coco17 or h36m17 or mediapipe33.* say so with --layout"):
        read_recording(cases / "tables/mp_first17.csv")
    answered = read_recording(cases / "tables/mp_first17.csv", "mediapipe33")
    assert_same(answered.coordinates, plain.coordinates[:, :, :17])


@pytest.mark.parametrize(
    ("path", "declared", "layout"),
    [("kinect_named_header/clip.csv", "utd20", "ucla20"), ("deeplabcut_csv/clip.csv", "coco17", "coco17")],
)
def test_a_declared_layout_does_not_override_the_names(cases, path, declared, layout):
    recording = read_recording(cases / path, declared)
    assert recording.layout.name == layout
    assert_same(recording.coordinates, read_recording(cases / path).coordinates)


@pytest.mark.parametrize(
    ("name", "size"), [("landscape_1280x720", (1280, 720)), ("portrait_720x1280", (720, 1280))]
)
def test_the_picture_s_size_gives_the_body_s_proportions(cases, name, size):
    path = cases / f"mediapipe_aspect/{name}.csv"
    assert kinds(read_recording(path)) == ["picture_size"]
    recording = read_recording(path, size=size)
    assert not recording.notices
    body = measure_body(recording.coordinates[0], recording.layout)
    assert body.proportions["shoulders"] == pytest.approx(0.73, abs=0.01)


def test_the_mover_comes_before_the_bystanders(cases):
    alone = read_recording(cases / "bystanders/clip2").coordinates
    assert_same(read_recording(cases / "bystanders/clip").coordinates[0, 0], alone[0, 0])
    chosen = read_recording(cases / "bystanders/clip", person=1)
    assert (len(chosen.coordinates), kinds(chosen)) == (1, [])


def test_pyskl_s_17_joints_keep_their_depth(cases):
    found = clips(cases / "pyskl_17x3/dataset.pkl", "ntu60")
    assert found.shape[3:] == (17, 3)
    assert found[..., 2].any()
    assert not np.isnan(found).any()


def test_pyskl_s_pickle_is_a_data_set_once_its_manifest_is_written(cases, cli, info, tmp_path):
    path = shutil.copyfile(cases / "pyskl_custom/dataset.pkl", tmp_path / "dataset.pkl")
    refusal = cli("data", "info", "--dataset", "folder", "--data", path).stderr
    assert "with the columns frame_dir and subject" in " ".join(refusal.split())
    names = [entry["frame_dir"] for entry in np.load(path, allow_pickle=True)["annotations"]]
    rows = "".join(f"{name},{name.partition('_')[0]}\n" for name in names)
    path.with_suffix(".csv").write_text(f"frame_dir,subject\n{rows}")
    summary = info(path)
    assert (summary["clips"], summary["subjects"]) == (4, ["person0", "person1"])


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        (
            ("show", "uiprmd_kinect/m01_s01_e01_positions.txt"),
            "offsets from each joint's parent, not positions",
        ),
        (("info", "--dataset", "ntu60", "--data", "ctrgcn_empty_train"), "x_train and y_train in"),
        (("info", "--dataset", "folder", "--data", "folders/clean/unclosed_quote.csv"), "line 28: a quote"),
    ],
)
def test_a_refusal_gives_the_true_reason(cases, cli, arguments, reason):
    result = cli("data", *arguments[:-1], cases / arguments[-1])
    assert result.returncode == 2
    assert reason in result.stderr


@pytest.mark.parametrize("options", [[], ["--layout", "ntu25"]])
def test_a_sentinel_changes_nothing_but_a_warning_that_names_its_clip(cases, info, options):
    clean, spoiled = (info(cases / "folders" / name, *options)["warnings"] for name in ("clean", "outlier"))
    (warning,) = (each for each in spoiled if each not in clean)
    assert (warning["kind"], warning["path"]) == ("outlier", str(cases.resolve() / "folders/outlier/c0.npy"))
    assert [each["kind"] for each in clean] == ([] if options else ["layout"])
    np.testing.assert_allclose(clips(cases / "folders/outlier"), clips(cases / "folders/clean"), atol=0.1)


def test_an_upside_down_site_is_named_and_the_remedy_works(cases, info, tmp_path):
    (warning,) = info(cases / "folders/ydown", "--layout", "ntu25")["warnings"]
    assert warning["message"].startswith("The site 'b'")
    assert "write -y in the manifest's `up` column" in warning["message"]
    header, *rows = (cases / "folders/ydown/clips.csv").read_text().splitlines()
    rows = [f"{cases.resolve()}/folders/ydown/{row},{'-y' if row.endswith(',b') else ''}" for row in rows]
    (tmp_path / "clips.csv").write_text("\n".join([f"{header},up", *rows]))
    assert not info(tmp_path, "--layout", "ntu25")["warnings"]


@pytest.mark.parametrize(("meaning", "subjects"), [("per-site", 6), ("shared", 3)])
def test_ids_at_several_sites_are_named_and_each_remedy_works(cases, info, meaning, subjects):
    arguments = cases / "folders/ids_restart", "--layout", "ntu25"
    (warning,) = info(*arguments)["warnings"]
    assert f"--set data.subject_ids={meaning}" in warning["message"]
    summary = info(*arguments, "--set", f"data.subject_ids={meaning}")
    assert (len(summary["subjects"]), summary["warnings"]) == (subjects, [])


def test_a_jump_in_the_frame_numbers_is_skipped(cases, info):
    (skipped,) = info(cases / "folders/frame_jump", "--layout", "ntu25")["skipped"]
    assert "they jump from 1 to 1999999" in skipped["reason"]
