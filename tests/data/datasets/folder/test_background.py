import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.federated import load_federated_data
from fedgraph.data.training_windows import TrainingWindows
from fedgraph.errors import InputError
from tests.data.visits import LAYOUT, visit

HEADER = "path,label,subject,start,end,fps"
OTHER = "other.npy,arm,2,60,150,30"


def load(folder, *rows, header=HEADER, clip=None):
    np.save(folder / "a.npy", visit() if clip is None else clip)
    np.save(folder / "other.npy", visit(seed=1))
    (folder / "clips.csv").write_text("\n".join([header, *rows]))
    return load_federated_data(DataConfig("folder", str(folder), LAYOUT, background=True), seed=0)


def clips_of(store, name="a.npy"):
    sources = (source.rpartition("/")[2].partition("#") for source in store.sources)
    return [
        (store.classes[label], *map(int, part.split("-")))
        for label, (file, _, part) in zip(store.labels, sources, strict=True)
        if file == name
    ]


def test_the_clips_cover_the_recording_and_background_is_balanced(tmp_path):
    store = load(tmp_path, "a.npy,leg,1,124,180,30", "a.npy,arm,1,60,120,30", OTHER).store
    assert clips_of(store) == [
        ("background", 0, 60),
        ("arm", 60, 124),  # Four frames between two ranges are no background.
        ("leg", 124, 180),
        ("background", 180, 450),
        ("background", 450, 720),
    ]


def test_a_range_inside_another_leaves_no_background_there_and_is_warned_of(tmp_path):
    data = load(tmp_path, "a.npy,arm,1,0,500,30", "a.npy,leg,1,100,200,30", OTHER)
    assert clips_of(data.store) == [("arm", 0, 500), ("leg", 100, 200), ("background", 500, 720)]
    assert [
        "lines 2 and 3" in each.message for each in data.notices if each.kind == "overlapping_ranges"
    ] == [True]


def test_frames_without_a_person_are_not_learned_as_background(tmp_path):
    clip = visit()
    clip[200:] = np.nan
    store = load(tmp_path, "a.npy,arm,1,60,150,30", "a.npy,arm,1,400,500,30", OTHER, clip=clip).store
    assert clips_of(store) == [("background", 0, 60), ("arm", 60, 150), ("background", 150, 200)]
    assert [each.reason for each in store.skipped] == ["no frame has a person in it"]


def test_the_users_own_background_rows_are_the_same_class(tmp_path):
    assert load(tmp_path, "a.npy,Background,1,0,99,30", OTHER).classes == ["arm", "Background"]


def test_a_rate_on_only_some_rows_of_a_recording_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"lines 2 and 3: both name a\.npy, but differ in fps"):
        load(tmp_path, "a.npy,arm,1,60,150,30", "a.npy,leg,1,240,330,", OTHER)


def test_whole_clips_and_an_unknown_rate_are_warned_of(tmp_path):
    data = load(tmp_path, "a.npy,arm,1", "other.npy,arm,2", header="path,label,subject")
    assert {"no_background", "frame_rate"} <= {notice.kind for notice in data.notices}


def test_the_default_window_follows_the_training_ranges_alone(tmp_path):
    rows = ("a.npy,arm,1,60,90,30,train", "other.npy,arm,2,0,200,30,test", "other.npy,arm,2,300,500,30,test")
    assert load(tmp_path, *rows, header=f"{HEADER},split").preprocess_defaults["window"] == 0.75


def test_only_a_folder_has_background():
    with pytest.raises(InputError, match=r"data\.background needs"):
        load_federated_data(DataConfig(background=True), seed=0)


def frame_numbers(tmp_path, *rows, draws=200):
    """For the clip of frames 300 to 330, the first and last frame number of some training windows."""
    clip = visit()
    clip[..., 2] = np.arange(len(clip))[:, None] / 1000
    store = load(tmp_path, "a.npy,leg,1,300,330,30", *rows, OTHER, clip=clip).store
    windows, rng = TrainingWindows(store, 2, 1, 32), np.random.default_rng(0)
    index = clips_of(store).index(("leg", 300, 330))
    return 1000 * np.array([windows(index, rng)[0, [0, -1], 0, 2] for _ in range(draws)])


def test_windows_have_their_middle_in_the_clip_and_reach_beyond_it_at_several_lengths(tmp_path):
    ends = frame_numbers(tmp_path)
    assert (ends.mean(axis=1).min(), ends.mean(axis=1).max()) == pytest.approx((300, 329), abs=0.01)
    assert (np.diff(ends).min(), np.diff(ends).max()) == pytest.approx((35, 96), rel=0.08)


def test_a_window_never_reaches_into_another_subject(tmp_path):
    assert frame_numbers(tmp_path, "a.npy,arm,3,330,400,30").max() == pytest.approx(329, abs=0.01)
