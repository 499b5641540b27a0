import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.federated import load_federated_data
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
        ({"a.npy": npy(movement())} | manifest("a.npy,x,1"), None, "line 2: .* Say which with --layout"),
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
