import numpy as np
import pytest

from fedgraph.comparison.bootstrap import paired_difference
from tests.comparison.trials import trial_of


def trial(correct_by_subject, clips_each=100, first_clip=0):
    correct = np.concatenate([np.arange(clips_each) < hits for hits in correct_by_subject])
    subjects = np.repeat([f"s{at}" for at in range(len(correct_by_subject))], clips_each)
    return trial_of(correct, subjects, first_clip=first_clip)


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


def test_no_interval_passes_a_hundred_points():
    # Student's interval over these two seeds is 40 ± 127 points.
    ours, theirs = [trial([60] * 6), trial([80] * 6)], [trial([30] * 6)] * 2
    assert paired_difference(ours, theirs).interval == (pytest.approx(-0.8706, abs=1e-4), 1)
    assert paired_difference(theirs, ours).interval == (-1, pytest.approx(0.8706, abs=1e-4))


@pytest.mark.parametrize(
    ("hits_by_seed", "verdict"),
    [
        ([[70, 71, 72]] * 2, "better"),
        ([[30, 31, 32]] * 3, "worse"),
        ([[70, 71, 72]], "better under one seed"),
        ([[70, 50, 35]], "too few seeds to tell"),
        ([[70] * 6, [60] * 6], "too few seeds to tell"),
        ([[70, 60]] * 3, "too few subjects to tell"),
        ([[70]], "too few seeds and subjects to tell"),
        ([[70, 50, 35]] * 3, "within noise"),
    ],
)
def test_too_little_evidence_is_not_called_noise(hits_by_seed, verdict):
    baseline = [trial([50] * len(hits)) for hits in hits_by_seed]
    assert paired_difference([*map(trial, hits_by_seed)], baseline).verdict == verdict


def test_one_subject_gives_no_interval_and_other_clips_give_no_difference():
    assert paired_difference([trial([90])], [trial([10])]).interval is None
    assert paired_difference([trial([9, 9])], [trial([1, 1], first_clip=1)]) is None
