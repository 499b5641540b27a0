from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgraph.config.data import DataConfig
from fedgraph.data.datasets.mmasd.classes import PREFIXES
from fedgraph.data.datasets.mmasd.frame_file import read_frame
from fedgraph.data.datasets.mmasd.tracks import read_tracks
from fedgraph.data.federated import load_federated_data
from fedgraph.data.single_clip import read_like
from fedgraph.errors import InputError
from tests.data.datasets.mmasd.trees import clip_files, npz, original, person, plus_csv, plus_track
from tests.data.stores import write_files, zipped

BEST, SMPL, FLAT = original(), original(joints=24), original(joints=24, channels=2)
OPENPOSE = {
    "output/frog_pose_fg/fg_20999_D1_000_y/": b"",
    "output/a/as_20583_D1_000_y/0_keypoints.json": b"{}",
}
INNER_ZIPS = {
    "Dataset_FINAL/ADOS_rating.xlsx": b"PK",
    "Dataset_FINAL/2D skeleton/2D_openpose.zip": zipped(OPENPOSE),
    "Dataset_FINAL/2D skeleton/ROMP_2D_Coordinates.zip": zipped(FLAT),
    "Dataset_FINAL/3D skeleton/ROMP_3D_Coordinates.zip": zipped(SMPL),
    "Dataset_FINAL/3D skeleton/ROMP_3D_Coordinates_71-joints.zip": zipped(BEST),
}
CLIP = "arm_swing_as/as_20585_D8_001_n"


def load(root, files=None, **settings):
    return load_federated_data(DataConfig("mmasd", str(write_files(root, files or {})), **settings), 0)


def under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def skipped(store):
    return {clip.path.rpartition("/")[2]: clip.reason for clip in store.skipped}


@pytest.fixture(scope="module")
def plain(tmp_path_factory):
    return load(tmp_path_factory.mktemp("mmasd"), BEST)


STATES = {
    "as it arrived": {"drive-download-1-001.zip": zipped(INNER_ZIPS)},
    "outer zip unzipped": INNER_ZIPS,
    "all unzipped and renamed": under("a", FLAT)
    | under("b", SMPL)
    | under("c/d", BEST)
    | under("e", OPENPOSE),
    "zips with each other's names": {"ROMP_3D_Coordinates.zip": zipped(BEST), "71-joints.zip": zipped(SMPL)},
    "partly unzipped beside the zip": INNER_ZIPS | dict(list(BEST.items())[:6]) | {next(iter(BEST)): b"PK"},
    "frames spread over two parts": {f"{n}.zip": zipped(dict(list(BEST.items())[n::2])) for n in (0, 1)},
    "class folders lost": {f"drumming_dr/{name.partition('/')[2]}": data for name, data in BEST.items()},
    "zipped on a Mac": {"a.zip": zipped(BEST | under("__MACOSX", dict.fromkeys(BEST, b"")))},
}


@pytest.mark.parametrize("state", STATES)
def test_every_state_of_the_download_gives_the_same_store(tmp_path, plain, state):
    store = load(tmp_path, STATES[state]).store
    assert store.fingerprint == plain.store.fingerprint
    assert (store.skipped, [notice.kind for notice in store.notices]) == ([], ["dropped_tracks"])


def test_the_two_longest_tracks_are_kept_with_their_own_depth(plain):
    clip = plain.store.clip(0)
    np.testing.assert_array_equal(clip[:, :, 0, 0], [[100] * 4, [np.nan, 400, 400, 400]])
    upper_arms = np.linalg.norm(clip[:, -1, [16, 17]] - clip[:, -1, [18, 19]], axis=-1)
    np.testing.assert_allclose(upper_arms, 25, rtol=0.02)
    assert (plain.layout.name, plain.layout.up, plain.persons) == ("romp71", "-y", 2)


@pytest.mark.parametrize(("ranking", "first"), [("activity", 700), ("length", 100)])
def test_a_mover_comes_before_still_people_who_are_seen_for_longer(tmp_path, ranking, first):
    files = {}
    for frame in range(24):
        mover = person(700, 3)
        mover[16:, :2] += 40 * np.sin(frame / 4)
        people = np.stack([person(100, 1), person(400, 2), mover][: 2 + (frame > 2)])
        files |= {f"as_{child}_D1_000_y/{frame:08}.npz": npz(coordinates=people) for child in (20583, 20584)}
    config = DataConfig("mmasd", str(write_files(tmp_path, files)), rank_people=ranking)
    store = load_federated_data(config, seed=0).store
    assert store.clip(0)[0, -1, 0, 0] == first
    assert store.notices[0].message.startswith("2 clips have more than 2 tracks")
    np.testing.assert_array_equal(
        read_like(config, Path(store.sources[0]), []).coordinates[:2], store.clip(0)
    )


def test_a_clip_can_be_read_again_with_all_its_tracks(tmp_path):
    store = load(tmp_path, STATES["as it arrived"]).store
    tracks, layout = read_tracks(store.sources[3])
    assert (tracks[:, -1, 0, 0].tolist(), layout) == ([100, 400, 700], store.layout)
    np.testing.assert_array_equal(tracks[:2], store.clip(3))
    with pytest.raises(InputError, match="no readable MMASD frame"):
        read_tracks(tmp_path)


def test_the_real_frame(tmp_path, real_data):
    content = (real_data / "mmasd" / "00000000.npz").read_bytes()
    people = np.load(real_data / "mmasd" / "00000000.npz")["coordinates"]
    np.testing.assert_array_equal(read_frame(content), people)
    frames = {f"{CLIP}/00000000.npz": content, f"{CLIP}/00000001.npz": npz(coordinates=people[::-1])}
    tracks, _ = read_tracks(write_files(tmp_path, frames) / CLIP, "length")
    np.testing.assert_array_equal(tracks[:, 0], tracks[:, 1])
    np.testing.assert_array_equal(tracks[:, 0, :, :2], people[..., :2])
    # Of people who stand still, the largest comes first.
    heights = np.ptp(read_tracks(tmp_path / CLIP)[0][:, 0, :, 1], axis=1)
    assert heights.argmax() == 0


@given(st.integers(0, 1100), st.integers(1, 255), st.booleans())
def test_a_damaged_frame_is_refused_or_read_exactly(place, flip, cut):
    content = bytearray(npz(coordinates=person(0)[None]))
    content[place] ^= flip
    try:
        people = read_frame(bytes(content[:place] if cut else content))
    except InputError:
        return
    np.testing.assert_array_equal(people, person(0)[None])


@pytest.mark.parametrize(("trees", "depth"), [(slice(0, 4), True), (slice(0, 3), False)])
def test_without_the_best_tree_the_next_is_used(tmp_path, trees, depth):
    data = load(tmp_path, dict(list(INNER_ZIPS.items())[trees]))
    assert (data.layout.name, data.layout.up, data.store.skipped) == ("smpl24", "-y", [])
    assert data.store.clip(0)[0, ..., 2].any() == depth


def test_the_smpl_joints_can_be_chosen(tmp_path, plain):
    data = load(tmp_path, BEST, layout="smpl24")
    np.testing.assert_array_equal(data.store.clip(0), plain.store.clip(0)[:, :, :24])
    assert data.layout.up == "-y"


def test_lost_frames_are_counted_gaps_and_their_clip_stays(tmp_path, caplog):
    files = clip_files(CLIP, frames=9)
    del files[f"{CLIP}/00000001.npz"]
    files[f"{CLIP}/00000002.npz"] = files[f"{CLIP}/00000002.npz"][:500]
    files[f"{CLIP}/00000003.npz"] = npz(coordinates=np.zeros((0, 71, 3), np.float32))
    files[f"{CLIP}/00000004.npz"] = npz(coordinates=np.zeros((1, 24, 3), np.float32))
    files[f"{CLIP}/00000005.npz"] = b""
    store = load(tmp_path, BEST | files).store
    assert store.clip(2)[0, :, 0, 0].tolist() == [100] * 9
    assert "1 without a file, 3 unreadable, 1 with nobody in them" in caplog.text


def test_unusable_clips_are_skipped_and_named(tmp_path):
    files = {f"{CLIP}/00000000.npz": b"junk", "squat_sq/sq_20585_D16_000_i/": b""}
    files |= clip_files("squat_sq/copy of a clip") | clip_files("squat_sq/sq_20586_D1_000_y")
    files["squat_sq/sq_20586_D1_000_y/99999999.npz"] = b""
    for name, tree in (("folder", BEST | files), ("zip", {"a.zip": zipped(BEST | files)})):
        reasons = skipped(load(tmp_path / name, tree).store)
        assert len(reasons) == 4
        assert "none of its frames is readable" in reasons["as_20585_D8_001_n"]
        assert "no frames" in reasons["sq_20585_D16_000_i"]
        assert "its name" in reasons["copy of a clip"]
        assert "over the limit" in reasons["sq_20586_D1_000_y"]


def test_an_absent_class_is_a_warning(tmp_path, caplog):
    data = load(tmp_path, {name: data for name, data in BEST.items() if "frog" not in name})
    assert len(data.classes) == 11
    assert "1 of the 11 classes: frog_pose" in caplog.text


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"notes.txt": b""}, "holds no MMASD clips"),
        (OPENPOSE, "OpenPose's files are not read"),
        ({"a.zip": zipped(INNER_ZIPS)[:-99]}, "a.zip is cut off"),
        ({"a.zip": zipped({"71.zip": zipped(BEST)[:9999]})}, "a.zip/71.zip is cut off"),
        (dict.fromkeys(BEST, b""), "None of the 22 MMASD clips"),
        (
            BEST | {name: b"" for name in BEST if "frog" in name},
            "Every clip of class 'frog_pose' was skipped",
        ),
    ],
)
def test_what_cannot_be_used_is_an_error(tmp_path, files, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, files)


def test_children_are_held_out_everywhere_and_each_theme_keeps_its_classes(tmp_path):
    rng, files = np.random.default_rng(0), {}
    for label, prefix in enumerate(PREFIXES):
        for child in rng.choice(14, 3, replace=False) + 9 * (
            label // 4
        ):  # neighbouring themes share children
            files |= clip_files(f"{prefix}_{20000 + child}_D1_000_y", frames=1)
    data = load(tmp_path, files)
    store = data.store
    assert [client.name for client in data.clients] == ["rhythm", "robotic", "yoga"]
    for client in data.clients:
        assert set(store.labels[client.train]) == set(store.labels[client.test])
        assert not any(set(store.subjects[client.test]) & set(store.subjects[c.train]) for c in data.clients)


PLUS = (
    plus_track("Romp_Data_All_Actions/Arm_Swing/processed_Arm_swingas_20583_D1_000_y_6_1", 1)
    | plus_track("Romp_Data_All_Actions/Arm_Swing/processed_Arm_swingas_20583_D1_000_y_7_0", 2)
    | plus_track("Romp_Data_All_Actions/Marcas_Shaking/Marcas_Shaking/processed_ms_41063_D1_007_y_3", 3)
    | plus_track("Romp_Data_All_Actions/Marcas_Shaking/processed_mfs_41063_D16_001_n_3_1 (1)", 4)
    | plus_track("Romp_Data_All_Actions/Squat_Pose/processed_ sq_20583_D8_002_i_ 2_2 ", 5)
)
PLUS_CSV = {"Twist_Pose/processed_tw_41063_D1_007_y_3_1.csv": plus_csv(np.ones((3, 75)))}


def test_plus_tracks_are_clips_with_frames_in_numeric_order(tmp_path, caplog):
    first = next(iter(PLUS)).rpartition("/")[0]
    pickled = {"joints": np.ones((1, 71, 3), np.float32) * 5, "cam": np.ones(3)}
    odd = {f"{first}/frame_2.npz": npz(arr_0=None), f"{first}/frame_5.npz": npz(arr_0=pickled)}
    data = load(tmp_path, PLUS | odd | PLUS_CSV)
    store = data.store
    assert store.labels.tolist() == [0, 0, 3, 5, 6]
    assert store.subjects.tolist() == ["20583"] * 3 + ["41063"] * 2
    np.testing.assert_allclose(store.clip(0)[0, :, 0, 0], range(12))
    assert store.clip(0)[0, 5, 9].tolist() == [5, 5, 5]
    assert (data.persons, store.skipped) == (1, [])
    assert "1 with nobody in them" in caplog.text
    assert "Not using MMASD+ (CSV files)" in caplog.text


def test_plus_can_keep_the_child_alone(tmp_path):
    assert load(tmp_path / "plus", PLUS, child_only=True).store.labels.tolist() == [0, 5]
    with pytest.raises(InputError, match="the original MMASD"):
        load(tmp_path / "original", BEST, child_only=True)


def test_plus_csv_files_with_their_irregularities(tmp_path):
    rows = np.arange(1.0, 5)[:, None] + np.arange(75)
    gappy = np.where(np.arange(4)[:, None] == 1, np.nan, rows)
    files = {
        "A/processed_tw_20583_D1_000_y_1_1.csv": plus_csv(rows),
        "A/processed_tw_20583_D1_000_y_1_1(1).csv": plus_csv(rows),
        "A/processed_tw_20583_D1_000_y_2.csv": plus_csv(gappy, str.upper, indexed=True),
        "A/processed_tw_20584_D1_000_y_1_1.csv": plus_csv(rows).replace(b"\n2.0,", b"\noops,"),
        "A/processed_tw_20585_D1_000_y_1_1.csv": plus_csv(rows * np.nan),
        "A/processed_tw_20586_D1_000_y_1_1.csv": plus_csv(rows).replace(b"nose_y", b"nose"),
    }
    store = load(tmp_path, files).store
    assert (len(store), store.layout.name) == (3, "mmasd25")
    for index in range(3):
        np.testing.assert_allclose(store.clip(index).reshape(4, 75), rows)
    for clip, reason in zip(store.skipped, ("a copy of", "no frame has a person", "nose_y"), strict=True):
        assert reason in clip.reason


def test_a_random_split_keeps_the_tracks_of_a_clip_together(tmp_path):
    files = {
        f"processed_dr_20583_D1_{clip:03}_y_{track}_{track}.csv": plus_csv(np.ones((2, 75)))
        for clip in range(10)
        for track in range(3)
    }
    data = load(tmp_path, files, split="random")
    (client,), recordings = data.clients, data.store.tag("recording")
    assert len(client.test) == 6
    assert not set(recordings[client.train]) & set(recordings[client.test])
