import pytest

from benchmarks.cpu_speed import compare, steps
from tests.conftest import ROOT


def test_the_ratio_is_the_other_sides_time_over_ours():
    line = compare("case", lambda: (2.0, 1.0), lambda: (3.0, 1.001), seconds=0)
    assert "2.000 s against   3.000 s: 1.50×" in line


def test_sides_that_do_different_work_are_not_compared():
    with pytest.raises(SystemExit, match="the work differs"):
        compare("case", lambda: (2.0, 1.0), lambda: (3.0, 1.1), seconds=0)


@pytest.mark.slow
def test_each_turn_is_a_training_step():
    with steps(ROOT, ("STGAT", "tiny", "ntu25", 2, 1, 4)) as step:
        (seconds, first), (_, second) = step(), step()
    assert seconds > 0
    assert second < first
