import numpy as np
import pytest

from fedgraph.comparison.bootstrap import paired_difference
from fedgraph.comparison.trials import Trial


def trial(correct_by_subject, clips_each=100, first_clip=0):
    correct = np.concatenate([np.arange(clips_each) < hits for hits in correct_by_subject])
    subjects = np.repeat([f"s{at}" for at in range(len(correct_by_subject))], clips_each)
    return Trial(first_clip + np.arange(len(correct)), subjects, subjects, correct, 1.0, 0.0)


def test_a_small_gain_for_everyone_is_real_however_much_subjects_differ():
    difference = paired_difference([trial([23, 52, 94, 72, 43, 62])], [trial([20, 50, 90, 70, 40, 60])])
    assert difference.mean == pytest.approx(16 / 600)
    assert 0 < difference.interval[0] < difference.mean < difference.interval[1]
    assert not difference.within_noise


def test_a_large_gain_from_one_subject_is_within_noise_however_many_clips():
    difference = paired_difference([trial([100, 50, 50, 50, 50, 50])], [trial([10, 50, 50, 50, 50, 50])])
    assert difference.mean == pytest.approx(0.15)
    assert difference.within_noise


def test_a_gain_that_one_seed_reverses_is_within_noise():
    ours, theirs = [trial([70] * 6), trial([70] * 6), trial([40] * 6)], [trial([50] * 6)] * 3
    assert paired_difference(ours, theirs).within_noise


def test_equal_methods_are_seldom_called_different_with_six_subjects():
    rng, baseline = np.random.default_rng(0), [trial([50] * 6)]
    false_positives = sum(
        not paired_difference([trial(rng.normal(50, 10, 6))], baseline).within_noise for _ in range(200)
    )
    assert false_positives <= 16


@pytest.mark.parametrize(
    ("subjects", "seeds", "by_subject", "by_seed"),
    [(2, 1, 10, 0), (3, 1, 10, 0), (20, 3, 1, 4)],
)
def test_equal_methods_are_seldom_called_different(subjects, seeds, by_subject, by_seed):
    rng, baseline = np.random.default_rng(0), [trial([50] * subjects)] * seeds

    def false_positive():
        hits = rng.normal(50, by_subject, subjects) + rng.normal(0, by_seed, (seeds, 1))
        return not paired_difference([trial(row.round()) for row in hits], baseline).within_noise

    assert sum(false_positive() for _ in range(150)) <= 14


def test_one_subject_gives_no_interval_and_other_clips_give_no_difference():
    assert paired_difference([trial([90])], [trial([10])]).interval is None
    assert paired_difference([trial([9, 9])], [trial([1, 1], first_clip=1)]) is None
