import pickle
import tracemalloc

import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.federated import load_federated_data
from fedgraph.data.formats.extracted import write_extracted
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from tests.data.recordings import assert_same, kinect_rows, movement, npy, openpose_files, table
from tests.data.stores import write_files, zipped

HEADER = "path,label,subject"
CLIPS = {f"Clips/take{number}.npy": npy(movement("smpl24", seed=number)) for number in range(4)}
ROWS = [f"Clips/take{number}.npy,{('sit', 'wave')[number % 2]},00{7 + number // 2}" for number in range(4)]


def manifest(*rows, header=HEADER):
    return {"clips.csv": "\n".join([header, *rows]).encode()}


def load(path, files=None, **settings):
    write_files(path, files or {})
    return load_federated_data(DataConfig("folder", str(path), **settings), seed=0)


def test_a_plain_folder(tmp_path):
    data = load(tmp_path, CLIPS | manifest(*ROWS))
    assert (data.classes, data.layout.name, data.store.skipped) == (["sit", "wave"], "smpl24", [])
    assert sorted(client.name for client in data.clients) == ["007", "008"]
    assert [(len(client.train), len(client.test)) for client in data.clients] == [(2, 0), (0, 2)]
    assert_same(data.store.clip(3)[0], movement("smpl24", seed=3))


@pytest.mark.parametrize("zip_it", [False, True])
@pytest.mark.parametrize(
    "prefix", ["Clips\\", ".\\clips\\", "C:\\Users\\me\\Study\\CLIPS\\", "/old/disk/Clips/"]
)
def test_the_same_clips_from_another_computer(tmp_path, prefix, zip_it):
    files = CLIPS | manifest(*(row.replace("Clips/", prefix) for row in reversed(ROWS)))
    files = {f"Study/{name}": content for name, content in files.items()}
    files |= {"__MACOSX/Study/clips.csv": b"\0", "Study/Clips/._take0.npy": b"\0"}
    write_files(tmp_path / "copy", {"study.zip": zipped(files)} if zip_it else files)
    copy = load(tmp_path / "copy" / "study.zip" if zip_it else tmp_path / "copy")
    assert copy.store.fingerprint == load(tmp_path / "plain", CLIPS | manifest(*ROWS)).store.fingerprint


def test_start_and_end_cut_clips_that_stay_on_one_side_of_a_random_split(tmp_path):
    long = {f"long{number}.npy": movement("smpl24", frames=40, seed=number) for number in range(5)}
    rows = [f"{name},{label},s,{span}" for name in long for label, span in (("a", ",10"), ("b", "25,"))]
    files = {name: npy(clip) for name, clip in long.items()} | manifest(*rows, header=f"{HEADER},start,end")
    data = load(tmp_path, files, split="random")
    assert_same(data.store.clip(0)[0], long["long0.npy"][:10])
    assert_same(data.store.clip(1)[0], long["long0.npy"][25:])
    (client,) = data.clients
    assert (len(client.test), len(set(client.test // 2))) == (2, 1)
    with pytest.raises(InputError, match=r"line 2: .*long0.npy has frames 0 to 39"):
        load(tmp_path, manifest("long0.npy,a,s,0,41", header=f"{HEADER},start,end"))


def test_a_kinect_site_and_an_openpose_site_meet_on_their_shared_joints(tmp_path, caplog):
    kinect, body25 = get_layout("ntu25"), get_layout("body25")
    files, rows = {}, []
    for seed in range(2):
        moved = movement(seed=seed)
        seen = np.full((len(moved), 25, 3), np.nan)
        shared = [joint for joint in body25.joints if kinect.find(joint) is not None]
        seen[:, body25.indices(shared)] = 1000 - 100 * moved[:, kinect.indices(shared)]
        files |= {f"k{seed}.txt": table(kinect_rows(moved)).encode()}
        files |= openpose_files(f"o{seed}", seen[:, None])
        rows += [f"k{seed}.txt,wave,k{seed},north", f"o{seed},wave,o{seed},south"]
    data = load(tmp_path, files | manifest(*rows, header=f"{HEADER},site"))
    assert (data.layout.name, list(data.layout.joints)) == ("body25+ntu25", shared)
    assert data.layout.parents.count(-1) == 1
    assert [client.name for client in data.clients] == ["north", "south"]
    np.testing.assert_allclose(
        data.store.clip(0)[..., :2] * 100 + 1000, data.store.clip(2)[..., :2], atol=0.01
    )
    assert data.preprocess_defaults["flat"]
    assert f"reduced to the {len(shared)} shared joints" in caplog.text
    assert "2 of the 4 clips are 2D" in caplog.text


def test_the_layout_column_describes_files_and_the_option_then_chooses_joints(tmp_path):
    arm = b"joints: [Left Wrist, Left Elbow, Left Shoulder]\nbones: [[0, 1], [1, 2]]"
    body = movement("coco17")
    files = {"arm.yaml": arm, "a.npy": npy(movement()), "b.npy": npy(body)}
    files |= manifest("a.npy,x,1,ntu25", "b.npy,x,2,coco17", header=f"{HEADER},layout")
    data = load(tmp_path, files, layout=str(tmp_path / "arm.yaml"))
    assert data.layout.name == "arm"
    assert_same(data.store.clip(0)[0], movement()[:, [6, 5, 4]])
    assert_same(data.store.clip(1)[0], body[:, [9, 7, 5]] * (-1, -1, 1))


def test_unusable_clips_are_skipped_and_named(tmp_path, caplog):
    extra = {"cut.npy": CLIPS["Clips/take0.npy"][:200], "nobody.npy": npy(np.zeros((5, 24, 3)))}
    rows = [f"{name},sit,007" for name in (*extra, "gone.npy")]
    store = load(tmp_path, CLIPS | extra | manifest(*ROWS, *rows)).store
    reasons = {clip.path.rpartition("/")[2]: clip.reason for clip in store.skipped}
    assert "cut off" in reasons["cut.npy"]
    assert "no frame has a person" in reasons["nobody.npy"]
    assert "Correct line 8" in reasons["gone.npy"]
    assert "Skipped 3 of 7 clips" in caplog.text


def test_duplicates_and_a_subject_on_both_sides_are_warned_of_every_time(tmp_path, caplog):
    rows = [*(f"{row},train" for row in ROWS), "copy.npy,wave,007,test"]
    load(tmp_path, CLIPS | {"copy.npy": CLIPS["Clips/take0.npy"]} | manifest(*rows, header=f"{HEADER},split"))
    caplog.clear()
    load(tmp_path)
    assert "(copy.npy repeats Clips/take0.npy with another label)" in caplog.text
    assert "in both training and test (007)" in caplog.text


def test_a_changed_clip_or_label_is_read_again(tmp_path):
    load(tmp_path, CLIPS | manifest(*ROWS))
    longer = {"Clips/take0.npy": npy(movement("smpl24", frames=9))}
    assert load(tmp_path, longer).store.shapes[0].tolist() == [1, 9]
    assert load(tmp_path, manifest(*(row.replace("sit", "lie") for row in ROWS))).classes == ["lie", "wave"]


@pytest.mark.parametrize(
    ("files", "layout", "message"),
    [
        (CLIPS, None, "There is no clips.csv in"),
        ({"a/clips.csv": b"", "b/clips.csv": b""}, None, "Pass one of their folders"),
        (manifest(*ROWS), None, "None of the 4 clips"),
        (CLIPS | manifest(*ROWS, "gone.npy,jump,007"), None, "Every clip of class 'jump' was skipped"),
        (
            CLIPS | manifest(*ROWS),
            "ntu25",
            "line 2: .* has 24 joints, as in smpl24, but the layout is 'ntu25'",
        ),
        (
            {"a.npy": npy(movement()[:, ::-1])} | manifest("a.npy,x,1"),
            None,
            "line 2: .* say so with --layout",
        ),
        (CLIPS | manifest(f"{ROWS[0]},smlp24", header=f"{HEADER},layout"), None, "line 2: .* mean 'smpl24'"),
    ],
)
def test_what_cannot_be_used_is_an_error(tmp_path, files, layout, message):
    with pytest.raises(InputError, match=message):
        load(tmp_path, files, layout=layout)


def test_paths_from_different_folders_that_end_in_one_are_pointed_out(tmp_path, caplog):
    rows = [f"D:\\{('north', 'south')[at // 2]}\\{row}" for at, row in enumerate(ROWS)]
    load(tmp_path, CLIPS | manifest(*rows))
    assert "paths under D:/north and D:/south were all looked up" in caplog.text


def test_a_class_that_is_only_tested_is_pointed_out(tmp_path, caplog):
    rows = [f"{row},{side}" for row, side in zip(ROWS, ("train", "train", "train", "test"), strict=True)]
    rows[3] = rows[3].replace("wave", "wvae")
    data = load(tmp_path, CLIPS | manifest(*rows, header=f"{HEADER},split"))
    assert "no training clips, so they score 0: wvae" in caplog.text
    assert data.shared_subjects


def kinds(data):
    return [notice.kind for notice in data.notices]


def test_ids_that_restart_at_each_site(tmp_path):
    rows = [f"{row[:-3]}{at % 2},{'ab'[at // 2]}" for at, row in enumerate(ROWS)]
    write_files(tmp_path, CLIPS | manifest(*rows, header=f"{HEADER},site"))
    loaded = [load(tmp_path, subject_ids=choice) for choice in (None, "shared", "per-site")]
    assert ["subject_at_several_sites" in kinds(data) for data in loaded] == [True, False, False]
    assert loaded[0].store.fingerprint == loaded[1].store.fingerprint
    assert loaded[2].store.subjects.tolist() == ["a-0", "a-1", "b-0", "b-1"]


def test_times_are_cut_at_the_frame_rate(tmp_path):
    files = {"a.npy": npy(movement("smpl24", frames=40)), "b.npy": CLIPS["Clips/take0.npy"]}
    header, other = f"{HEADER},start,end,fps", "b.npy,y,2,,,"
    by_frames = load(tmp_path, files | manifest("a.npy,x,1,5,32,", other, header=header)).store
    by_time = load(tmp_path, manifest("a.npy,x,1,0.5s,0:03.2,10", other, header=header)).store
    assert by_time.fingerprint == by_frames.fingerprint
    with pytest.raises(InputError, match=r"line 2: start or end is a time.* Add an fps column"):
        load(tmp_path, manifest("a.npy,x,1,0.5s,,", other, header=header))


def test_times_in_a_file_that_begins_late_and_a_replaced_rate_give_warnings(tmp_path):
    frames = movement("body25", frames=20)[:, None]
    files = {
        name.replace("_0000000000", "_0000000001"): content
        for name, content in openpose_files("late", frames).items()
    }
    with (tmp_path / "phone.npy").open("wb") as stream:
        write_extracted(stream, movement("mediapipe33"), {"fps": 29.97, "width": 640, "height": 480})

    def kinds(*rows):
        store = load(tmp_path, files | manifest(*rows, header=f"{HEADER},start,end,fps")).store
        return {notice.kind for notice in store.notices} & {"first_frame", "frame_rate"}

    assert kinds("late,x,1,0.5s,1s,10", "phone.npy,y,2,,,10") == {"first_frame", "frame_rate"}
    assert kinds("late,x,1,105,110,10", "phone.npy,y,2,0s,0.1s,30") == set()


def test_the_person_column_chooses_a_track(tmp_path):
    pair = np.stack([movement("smpl24", seed=seed) for seed in range(2)])
    header = f"{HEADER},person"
    store = load(tmp_path, {"a.npy": npy(pair)} | manifest("a.npy,x,1,2", "a.npy,y,2,1", header=header)).store
    for index, subject in enumerate(store.subjects):
        assert_same(store.clip(index), pair[[2 - int(subject)]])
    skipped = load(
        tmp_path, manifest("a.npy,x,1,2", "a.npy,x,2,1", "a.npy,x,3,3", header=header)
    ).store.skipped
    assert "there is no person 3" in skipped[0].reason


@pytest.mark.parametrize("last", [150_000, 1_999_999])
def test_a_jump_in_frame_numbers_is_skipped_before_the_gap_is_allocated(tmp_path, last):
    rows = [[number, *row] for number, row in zip((0, 1, last), kinect_rows(movement()), strict=False)]
    files = {"jump.txt": table(rows).encode()} | {f"{n}.npy": npy(movement(seed=n)) for n in range(2)}
    write_files(tmp_path, files | manifest("jump.txt,x,1", "0.npy,x,1", "1.npy,x,2"))
    tracemalloc.start()
    store = load(tmp_path, layout="ntu25").store
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert [clip.path.rpartition("/")[2] for clip in store.skipped] == ["jump.txt"]
    assert peak < 20 * 2**20


def test_a_sentinel_is_a_missing_joint_and_its_clip_is_named_from_a_warm_cache_too(tmp_path):
    clip = movement("smpl24")
    clip[3, 7] = -9999
    cold = load(tmp_path, CLIPS | {"Clips/take0.npy": npy(clip)} | manifest(*ROWS))
    assert np.abs(cold.store.clip(0)).max() < 10
    assert [n.path for n in cold.notices if n.kind == "outlier"] == [f"{tmp_path.as_posix()}/Clips/take0.npy"]
    assert load(tmp_path).notices == cold.notices


def pyskl_pickle():
    annotations = [
        {"frame_dir": f"videos/v{n}", "label": n % 2, "keypoint": movement(seed=n)[None].astype("f4")}
        for n in range(5)
    ]
    return {"study.pkl": pickle.dumps({"split": {"train": ["videos/v0"]}, "annotations": annotations})}


@pytest.mark.parametrize(
    ("given", "header", "row"),
    [
        ("study.pkl", "frame_dir,subject", "videos/v{n},s{subject}"),
        ("", "frame_dir,label,subject", "videos/v{n},{label},s{subject}"),
        ("", HEADER, "study.pkl/videos/v{n},{label},s{subject}"),
    ],
)
def test_a_pyskl_pickle_takes_its_subjects_from_a_manifest(tmp_path, given, header, row):
    rows = [row.format(n=n, label=n % 2, subject=n // 2) for n in (0, 1, 2, 3, 9)]
    write_files(tmp_path, pyskl_pickle() | manifest(*rows, header=header))
    data = load(tmp_path / given, layout="ntu25")
    assert (data.classes, data.store.labels.tolist()) == (["0", "1"], [0, 1, 0, 1])
    assert data.store.subjects.tolist() == ["s0", "s0", "s1", "s1"]
    assert_same(data.store.clip(3)[0], movement(seed=3))
    assert "has 0 clips with this frame_dir" in data.store.skipped[0].reason
    assert any(notice.message.endswith("are left out: videos/v4.") for notice in data.notices)


def test_a_pyskl_pickle_without_a_manifest_says_what_to_write(tmp_path):
    write_files(tmp_path, pyskl_pickle())
    with pytest.raises(InputError, match=r"Write .*study.csv, with the columns frame_dir and subject"):
        load(tmp_path / "study.pkl")
    (tmp_path / "study.csv").write_text("frame_dir,subject\nvideos/v0,a\nvideos/v1,b")
    assert len(load(tmp_path / "study.pkl", layout="ntu25").store) == 2


def test_an_end_may_be_rounded_up_and_minutes_that_became_hours_are_explained(tmp_path):
    files = {"a.npy": npy(movement("smpl24", frames=45))}
    header, other = f"{HEADER},start,end,fps", "a.npy,y,2,0,5,10"
    store = load(tmp_path, files | manifest("a.npy,x,1,0:04,0:05,10", other, header=header)).store
    assert store.shapes[:, 1].tolist() == [5, 5]
    with pytest.raises(
        InputError, match=r"line 2: .* lasts 4\.5 s .* as hours and minutes\. If so, write 4s"
    ):
        load(tmp_path, manifest("a.npy,x,1,,00:04:00,10", other, header=header))
