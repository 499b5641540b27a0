import json
import shutil

import numpy as np
import pytest
from filelock import FileLock

from fedgraph.skeleton import get_layout
from fedgraph.video.extraction import extract_videos
from tests.video.videos import interrupted_at, pictures_of, write_video

pytestmark = [pytest.mark.video, pytest.mark.usefixtures("offline")]


@pytest.fixture(scope="module")
def extracted(offline, real_data, tmp_path_factory):
    out = tmp_path_factory.mktemp("skeletons")
    list(extract_videos([real_data / "video" / "one_person.mp4"], out))
    # The person in the middle is the same in both videos.
    list(extract_videos([real_data / "video" / "several_people.mp4"], out, (430, 780, 600, 1020)))
    return out


@pytest.mark.parametrize("name", ["one_person", "several_people"])
def test_the_skeleton_is_an_upright_body_in_metres(extracted, name):
    joints, find = np.load(extracted / f"{name}.npy"), get_layout("mediapipe33").find
    assert (joints.shape, joints.dtype) == ((100, 33, 3), np.float32)
    assert (joints[:, find("nose"), 1] < joints[:, find("left_hip"), 1]).all()
    thighs = np.linalg.norm(joints[:, find("left_hip")] - joints[:, find("left_knee")], axis=1)
    assert 0.3 < np.nanmedian(thighs) < 0.55


def test_nothing_but_skeletons_and_their_list_is_kept(extracted):
    files = {path.name for path in extracted.iterdir() if path.stat().st_size}
    assert files == {"one_person.npy", "several_people.npy", "clips.csv", ".extracted.json"}
    assert not extracted.with_name(f"{extracted.name}-previews").exists()
    assert json.loads((extracted / ".extracted.json").read_text()).keys() == {"format_version", "skeletons"}


def test_from_video_to_a_prediction(cli, extracted, real_data, tmp_path):
    folder = shutil.copytree(extracted, tmp_path / "skeletons")
    options = ["--dataset", "folder", "--data", folder]
    assert "line 2: label is empty" in cli("data", "info", *options).stderr
    rows = [
        f"{name}.npy,{label},{subject},{start},{start + 25},{'test' if subject == 3 else 'train'}"
        for name, label in (("one_person", "balance"), ("several_people", "wave"))
        for subject, start in enumerate(range(0, 100, 25))
    ]
    (folder / "clips.csv").write_text("\n".join(["path,label,subject,start,end,split", *rows]))
    settings = ["preprocess.frames=4", "train.local_epochs=5", "train.lr=0.02", "report=false"]
    options += ["--clients-by", "iid", "--clients", 1, "--backend", "reference", "--out", tmp_path / "run"]
    options += [f"--set={setting}" for setting in settings]
    assert cli("run", "--method", "fedavg", "--rounds", 12, *options).returncode == 0
    result = cli(
        "predict", tmp_path / "run", *sorted(folder.glob("*.npy")), "--window=25", "--stride=25", "--json"
    )
    # Six clips teach nothing general, so only the windows that were trained on have a sure label.
    labels = [row["label"] for row in json.loads(result.stdout) if row["end"] <= 75]
    assert labels == ["balance"] * 3 + ["wave"] * 3

    filled = (folder / "clips.csv").read_text()
    assert (
        "already done"
        in cli("data", "extract", real_data / "video" / "one_person.mp4", "--out", folder).stdout
    )
    assert (folder / "clips.csv").read_text() == filled


def test_an_interrupted_extraction_continues(extracted, real_data, tmp_path, caplog):
    video = real_data / "video" / "one_person.mp4"
    with interrupted_at(60):
        list(extract_videos([video], tmp_path))
    assert not (tmp_path / "one_person.npy").exists()
    caplog.set_level("INFO", "fedgraph")
    list(extract_videos([video], tmp_path))
    assert "continuing from frame 60" in caplog.text
    continued, unbroken = (np.load(folder / "one_person.npy") for folder in (tmp_path, extracted))
    np.testing.assert_array_equal(continued[:60], unbroken[:60])
    assert np.nanmedian(np.abs(continued[60:] - unbroken[60:])) < 0.02


def test_empty_frames_and_bad_videos_are_reported_and_the_rest_is_done(cli, real_data, tmp_path):
    source, out = real_data / "video" / "one_person.mp4", tmp_path / "out"
    pictures = pictures_of(source, 3)
    write_video(tmp_path / "late.avi", [pictures[0] * 0] * 3 + pictures)
    write_video(tmp_path / "dark.avi", [pictures[0] * 0] * 2)
    (tmp_path / "broken.mp4").write_bytes(b"not a video")
    result = cli("data", "extract", tmp_path, "--out", out)
    assert "late.npy: 6 frames at 30 a second, 3 with no person (0-2)" in result.stdout
    assert (result.returncode, "broken.mp4 is not a video" in result.stderr) == (2, True)
    assert (out / "clips.csv").read_text().splitlines()[1:] == ["late.npy,,,,mediapipe33"]


def test_two_extractions_do_not_share_a_folder(cli, real_data, tmp_path):
    with FileLock(tmp_path / ".extracting.lock"):
        assert "Another extraction" in cli("data", "extract", real_data / "video", "--out", tmp_path).stderr
