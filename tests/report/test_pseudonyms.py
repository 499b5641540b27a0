import re

import pytest

from fedgraph.report.pseudonyms import pseudonyms


@pytest.mark.parametrize(("count", "letters"), [(1, 1), (26, 1), (27, 2), (677, 3)])
def test_pseudonyms_are_distinct_letters_of_one_width(count, letters):
    names = pseudonyms("Subject", {str(at) for at in range(count)}, "salt")
    assert len(set(names.values())) == count
    assert all(re.fullmatch(f"Subject [A-Z]{{{letters}}}", name) for name in names.values())


def test_their_order_follows_the_salt_and_not_the_ids():
    ids = {f"{at:02d}" for at in range(20)}
    assert pseudonyms("Subject", ids, "one") != pseudonyms("Subject", ids, "other")
