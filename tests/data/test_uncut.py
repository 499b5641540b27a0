import numpy as np

from fedgraph.data.recording import Recording
from fedgraph.data.tracking import Track
from fedgraph.data.transforms.windows import Windows
from fedgraph.data.uncut import stored_rate, uncut_clip
from fedgraph.skeleton import get_layout
from tests.data.visits import LAYOUT, visit


def test_someone_who_returns_keeps_their_place_and_a_passer_by_gets_none():
    poses = visit()
    spans = [np.arange(300), np.arange(400, 720), np.arange(100, 120)]
    recording = Recording("a", get_layout(LAYOUT), range(720), [Track(at, poses[at]) for at in spans])
    poses[300:400] = np.nan
    np.testing.assert_array_equal(uncut_clip(recording), poses[None])


def test_gaps_of_a_second_are_filled_when_every_third_frame_is_saved():
    held = np.r_[:20, 30:50, 61:80]
    recording = Recording("a", get_layout(LAYOUT), range(0, 240, 3), [Track(held, visit()[held])], fps=30)
    assert stored_rate(recording) == 10
    assert np.flatnonzero(np.isnan(uncut_clip(recording)[0, :, 0, 0])).tolist() == list(range(50, 61))


def test_a_window_is_the_same_at_any_rate():
    slow, fast = (Windows(visit(fps)[None], fps).cut(np.array([0.2, 9.0]), 1.0, 8) for fps in (15, 60))
    np.testing.assert_allclose(slow, fast, atol=0.002)


def test_a_window_holds_the_nearest_pose_where_nobody_is_seen():
    clip = np.arange(10, dtype=np.float32).reshape(1, 10, 1, 1).repeat(3, axis=3)
    clip[:, 3:7] = np.nan
    window = Windows(clip, 1).cut(np.array([4.5]), 12, 12)
    assert window[0, 0, :, 0, 0].tolist() == [0, 0, 1, 2, 2, 2, 7, 7, 7, 8, 9, 9]
