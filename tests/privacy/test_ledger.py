import math

import pytest

from fedgraph.privacy.accounting import epsilon_of
from fedgraph.privacy.ledger import Budget, BudgetSpentError, Entry, Ledger

ANY = Budget(400, 1e-5, "clip")


def test_a_refused_answer_is_not_recorded_and_a_repeat_stays_free(tmp_path):
    ledger = Ledger(tmp_path / "ledger.jsonl", Budget(epsilon_of([3, 3], 1e-5), 1e-5, "subject"))
    entries = [Entry(run, 1, f"release of {run}", "subject", 3) for run in "abc"]
    for entry in (*entries[:2], entries[0]):
        ledger.charge(entry, ANY)
    with pytest.raises(BudgetSpentError):
        ledger.charge(entries[2], ANY)
    assert Ledger(ledger.path, None).entries() == entries[:2]


def test_answers_of_the_other_unit_are_counted():
    of_subjects, of_clips = (Entry("run", 1, "", unit, 4) for unit in ("subject", "clip"))
    assert Budget(8, 1e-5, "clip").spent_by([of_subjects]) == epsilon_of([2], 1e-5)
    assert Budget(8, 1e-5, "subject").spent_by([of_clips]) == math.inf
