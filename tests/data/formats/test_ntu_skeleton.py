import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.ntu_files import FIRST_ID, body, frames_of, skeleton_file
from fedgraph.data.formats.ntu_skeleton import read_ntu_skeleton
from fedgraph.errors import InputError

# These ids differ in their last digit, so they are one number as floats.
A, B, C = FIRST_ID, FIRST_ID + 1, FIRST_ID + 2
MAIN, OTHER, SMALL = body(12), body(12, 1, x=1.5, size=0.8), body(12, 2, x=-1.5, size=0.3)
WHOLE = skeleton_file(frames_of(MAIN[None, :3]))


def read(frames):
    return read_ntu_skeleton(skeleton_file(frames))


def assert_same(actual, expected):
    assert actual.shape == np.shape(expected)
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def seen_in(poses, frames):
    return np.where(np.isin(np.arange(len(poses)), frames)[:, None, None], poses, np.nan)


@pytest.mark.parametrize("newline", ["\r\n", "\n"])
def test_coordinates_come_back(newline):
    assert_same(read_ntu_skeleton(skeleton_file(frames_of(MAIN[None]), newline)), [MAIN])


def test_bodies_are_followed_by_id_and_not_by_slot():
    assert float(A) == float(B)
    frames = [{A: MAIN[t], B: OTHER[t]} if t % 2 else {B: OTHER[t], A: MAIN[t]} for t in range(12)]
    assert_same(read(frames), [MAIN, OTHER])


def test_of_three_bodies_the_two_that_spread_most_are_kept():
    assert_same(read(frames_of(np.stack([SMALL, OTHER, MAIN]))), [MAIN, OTHER])


def test_a_fleeting_ghost_never_displaces_a_performer():
    ghost = body(1, x=-2, size=3)[0]
    frames = frames_of(np.stack([MAIN, OTHER]))
    frames[0][C] = ghost
    assert_same(read(frames), [MAIN, OTHER])
    del frames[0][B]
    assert_same(read([frames[0], *frames_of(MAIN[None, 1:])]), [MAIN, seen_in(np.stack([ghost] * 12), [0])])


def test_a_person_whose_id_changes_stays_one_person():
    frames = [{B: OTHER[t], (C if 4 <= t < 8 else A): MAIN[t]} for t in range(12)]
    assert_same(read(frames), [MAIN, OTHER])


def test_a_distant_newcomer_is_another_person():
    frames = [{A: MAIN[t]} if t < 6 else {B: OTHER[t]} for t in range(12)]
    assert_same(read(frames), [seen_in(MAIN, range(6)), seen_in(OTHER, range(6, 12))])


def test_two_bodies_with_one_id_are_both_kept():
    content = skeleton_file(frames_of(np.stack([MAIN, OTHER]))).replace(b"%d" % B, b"%d" % A)
    assert_same(read_ntu_skeleton(content), [MAIN, OTHER])


def test_empty_frames_zero_rows_and_nan_are_missing():
    damaged, expected = MAIN.copy(), MAIN.copy()
    damaged[1, 3], damaged[2, 4, 1], damaged[3] = 0, np.nan, 0
    frames = frames_of(damaged[None])
    frames[0] = frames[7] = {}
    expected[1, 3] = expected[2, 4] = expected[[0, 3, 7]] = np.nan
    assert_same(read(frames), [expected])


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b"", "it is empty"),
        (b"3\r\n0\r\n0\r\n0\r\n", "none of its 3 frames has a body"),
        (skeleton_file(frames_of(np.zeros((1, 2, 25, 3)))), "zero or NaN"),
        (WHOLE[: len(WHOLE) // 2], "cut off in frame 2 of 3"),
        (WHOLE[:-30], "line is cut off"),
        (WHOLE.replace(b"\r\n25\r\n", b"\r\n20\r\n"), "line 4 is not"),
        (WHOLE + WHOLE, "goes on after the 3 frames"),
        (b"<html>Quota exceeded</html>", "line 1 is not"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_an_unusable_file_gives_its_reason(content, reason):
    with pytest.raises(InputError, match=reason):
        read_ntu_skeleton(content)


@given(st.integers(0, len(WHOLE) - 3))
def test_a_file_cut_anywhere_is_refused(end):
    with pytest.raises(InputError):
        read_ntu_skeleton(WHOLE[:end])
