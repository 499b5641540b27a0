import numpy as np
import pytest

from fedgraph.data.recording import Recording
from fedgraph.data.tracking import Track
from fedgraph.prediction.episodes.finder import Smoothing, record_of
from fedgraph.prediction.episodes.moments import Moments
from fedgraph.prediction.episodes.record import Episode, Total
from fedgraph.prediction.episodes.truth import Score
from fedgraph.prediction.results import Interval
from fedgraph.skeleton import get_layout

CLASSES = ["arm", "background", "leg"]


def recording(frames, fps=None, held=slice(None)):
    positions = np.arange(len(frames))[held]
    return Recording(
        "a", get_layout("coco17"), frames, [Track(positions, np.zeros((len(positions), 17, 3)))], fps=fps
    )


def record(text, fps=30):
    """A character is a moment: an activity's initial, `.` background, `?` an unknown arm, `_` nobody."""
    marks = np.array([*text])
    chosen = np.select([marks == ".", marks == "l"], [1, 2], 0)
    moments = Moments(CLASSES, np.eye(3)[chosen] * 0.7 + 0.1, marks != "?", marks != "_")
    return record_of(moments, recording(range(100, 100 + 3 * len(text), 3), fps), "a", 2, Smoothing())


def test_frames_are_the_files_own_and_seconds_count_from_the_first():
    found = record("." * 10 + "a" * 20 + "l" * 15)
    assert found.episodes == [
        Episode(130, 190, 1, 3, "arm", pytest.approx(0.8)),
        Episode(190, 235, 3, 4.5, "leg", pytest.approx(0.8)),
    ]
    assert found.totals == [Total("arm", 1, 60, 2), Total("leg", 1, 45, 1.5)]
    assert record("a" * 20, fps=None).episodes == [Episode(100, 160, None, None, "arm", pytest.approx(0.8))]


def test_a_flicker_neither_makes_an_episode_nor_breaks_one():
    found = record("." * 9 + "l" + "." * 10 + "aaaaaaaaa.aaaaaaaaaa" + "." * 10).episodes
    assert [(each.label, each.start_seconds, each.end_seconds) for each in found] == [("arm", 2, 4)]


def test_no_episode_lies_where_the_movement_is_unknown_or_nobody_is_seen():
    found = record("a" * 10 + "???" + "a" * 17 + "?" * 30 + "l" * 10 + "_" * 20 + "l" * 10)
    assert [(each.start_seconds, each.end_seconds) for each in found.episodes] == [(0, 3), (6, 7), (9, 10)]
    assert (found.unknown, found.nobody) == ([Interval(190, 280, 3, 6)], [Interval(310, 370, 7, 9)])


def test_a_true_episode_is_matched_once_by_its_class_and_half_of_the_union():
    def episodes(*rows):
        return [Episode(start, end, None, None, label, 1) for label, start, end in rows]

    true = episodes(("arm", 0, 20), ("leg", 30, 50), ("arm", 60, 70))
    found = episodes(("arm", 0, 10), ("arm", 10, 20), ("leg", 30, 39), ("leg", 60, 70))
    score = Score.of(found, true, recording(range(100), held=slice(80)))
    assert score == Score(true_episodes=3, found_episodes=4, matched_episodes=1, frames=80, correct_frames=59)
    assert score.segment_f1 == Score.total([score, score]).segment_f1 == 2 / 7
