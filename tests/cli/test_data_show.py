import numpy as np
import pytest
from PIL import Image

from fedgraph.config.data import DataConfig
from fedgraph.data.federated import load_federated_data
from fedgraph.report.clip_drawing import ClipView
from fedgraph.report.data_pictures import dataset_view
from fedgraph.skeleton import get_layout
from tests.data.datasets.mmasd.trees import original
from tests.data.recordings import movement, npy, openpose_files
from tests.data.stores import write_files, zipped


def test_a_data_set_gives_an_animation_a_strip_and_its_classes(cli, tmp_path):
    (tmp_path / "mmasd.zip").write_bytes(zipped(original()))
    options = ["--dataset", "mmasd", "--data", tmp_path / "mmasd.zip", "--out", tmp_path / "out"]
    result = cli("data", "show", "sq_20584", *options)
    assert "sq_20584_D1_000_y: squat, 2 of 3 track(s) kept" in result.stdout
    for name, frames in (("clip.gif", 4), ("clip.png", 1), ("classes.png", 1)):
        with Image.open(tmp_path / "out" / name) as picture:
            assert picture.n_frames == frames


def test_a_recording_shows_its_tracks_and_its_name_stays_text(cli, tmp_path):
    poses = movement("body25", frames=20)
    frames = [[pose] + [pose + 5] * (at == 3) for at, pose in enumerate(poses)]
    write_files(tmp_path, openpose_files("$a^$ [red]", frames))
    result = cli("data", "show", tmp_path / "$a^$ [red]", "--out", tmp_path / "strip.svg")
    assert "$a^$ [red] (body25), 1 of 2 track(s) kept" in result.stdout
    drawn = (tmp_path / "strip.svg").read_text(encoding="utf-8")
    assert all(words in drawn for words in ("$a^$ [red]", "track 1, kept", "track 2, dropped"))


def test_a_part_of_a_recording_shows_the_tracks_dropped_within_it(tmp_path):
    frames = [[pose] + [pose + 5] * (at == 25) for at, pose in enumerate(movement("body25", frames=40))]
    manifest = b"path,label,subject,start,end\ntake,a,1,0,20\ntake,b,2,20,40"
    write_files(tmp_path, openpose_files("take", frames) | {"clips.csv": manifest})
    data = load_federated_data(DataConfig("folder", str(tmp_path)), seed=0)
    assert len(dataset_view(data, "a", None).tracks) == 1
    view = dataset_view(data, "b", None)
    assert (view.kept, np.flatnonzero(~np.isnan(view.tracks[1, :, 0, 0])).tolist()) == (1, [5])


def test_demo_pictures_say_that_they_are_synthetic(cli, tmp_path):
    cli("data", "show", "--classes", "--out", tmp_path / "classes.svg")
    assert "demo, clients by theme (synthetic)" in (tmp_path / "classes.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize(("layout", "height"), [("ntu25", 2), ("body25", -2)])
def test_up_is_drawn_upwards(layout, height):
    view = ClipView(np.broadcast_to([1.0, 2, 3], (1, 1, 25, 3)), get_layout(layout), 1, "")
    assert view.points[0, 0, 0].tolist() == [1, height]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["juggling", "--dataset", "demo"], "No clip matches 'juggling'"),
        (["--out", "clip.mp4"], "a file that ends in .gif"),
        (["gone.npy"], "no recording at gone.npy"),
        (["nobody.npy"], "no frame with a person"),
    ],
)
def test_wrong_input_exits_with_the_remedy(cli, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(write_files(tmp_path, {"nobody.npy": npy(np.zeros((3, 33, 3)))}))
    result = cli("data", "show", *arguments)
    assert (result.returncode, message in result.stderr) == (2, True)
