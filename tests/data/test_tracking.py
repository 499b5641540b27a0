import numpy as np
import pytest

from fedgraph.data.tracking import stack_tracks, track_people


def body(x, height=100.0):
    return np.array([[x, 0], [x - 10, -height / 2], [x + 10, height / 2]])


def paths(detections, **options):
    return [track.coordinates[:, 0, 0].tolist() for track in track_people(detections, **options)]


@pytest.mark.parametrize("unit", [1, 0.01])
@pytest.mark.parametrize("anchor", [0, None])
def test_people_are_followed_whatever_their_order(unit, anchor):
    rng = np.random.default_rng(0)
    frames = [rng.permutation([body(t), body(90 - t), body(300)][: 3 - (t < 5)]) * unit for t in range(20)]
    found = np.array(sorted(paths(frames, anchor=anchor)[:2])) / unit
    assert np.allclose(found, [range(20), range(90, 70, -1)])
    assert len(paths(frames, anchor=anchor)[2]) == 15


def test_an_adult_and_a_child_who_cross_keep_their_tracks():
    frames = [np.array([body(8 * t - 36, 180), body(36 - 8 * t, 100)]) for t in range(10)]
    assert paths(frames, anchor=0) == [list(range(-36, 37, 8)), list(range(36, -37, -8))]


def test_someone_far_away_or_long_gone_is_someone_new():
    here, there = body(0)[None], body(500)[None]
    assert paths([here, here, there]) == [[0, 0], [500]]
    returning = [here, None, np.empty((0, 3, 2)), here]
    assert paths(returning) == [[0, 0]]
    assert paths(returning, max_gap=1) == [[0], [0]]


def test_a_double_detection_does_not_take_over():
    frames = [[body(0)], [body(0), body(4)], [body(3)], [body(4)], [body(0)]]
    assert paths([np.array(people) for people in frames]) == [[0, 0, 3, 4, 0], [4]]


def test_missing_joints_do_not_break_a_track_and_missing_people_start_none():
    headless = body(1)
    headless[0] = np.nan
    frames = [body(0)[None], np.array([body(0) * np.nan, headless]), None, body(2)[None]]
    (track,) = track_people(frames, anchor=0)
    assert np.isnan(stack_tracks([track], 4)).all(axis=(0, 2, 3)).tolist() == [False, False, True, False]
    assert track_people([None, body(0)[None] * np.nan]) == []
