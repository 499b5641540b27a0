import pytest

from fedgraph.comparison.rows import baseline_variants, row_names
from fedgraph.errors import InputError

VARIANTS = ["fedprox", "fedprox+method.mu=0.1"]


def test_a_row_and_its_name_may_both_hold_an_equals_sign():
    names = row_names(VARIANTS, ["fedprox+method.mu=0.1=FedProx, μ=0.1"])
    assert names == {"fedprox": "fedprox", VARIANTS[1]: "FedProx, μ=0.1"}
    assert baseline_variants(names, ["FedProx, μ=0.1", VARIANTS[1], "fedprox"]) == VARIANTS[::-1]


@pytest.mark.parametrize(
    ("assignment", "message"),
    [("apfl=Ours", "ROW is one of"), ("fedprox= ", "ROW=NAME"), (f"{VARIANTS[1]}=fedprox", "two rows")],
)
def test_a_wrong_name_is_refused(assignment, message):
    with pytest.raises(InputError, match=message):
        row_names(VARIANTS, [assignment])
