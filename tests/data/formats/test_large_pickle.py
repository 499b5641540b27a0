import io
import pickle
import tracemalloc
from fractions import Fraction

import numpy as np
import pytest

from fedgraph.data.formats.common.large_pickle import load, open_pickle
from fedgraph.errors import InputError

LARGE = np.random.default_rng(0).normal(size=(2, 50, 25, 3)).astype(np.float16)


def opened(content):
    return open_pickle(io.BytesIO(content), io.BytesIO(), "a.pkl")


@pytest.mark.parametrize("protocol", [2, 3, 4, 5])
def test_arrays_come_back_in_any_order(protocol):
    arrays = [LARGE, np.asfortranarray(LARGE), LARGE.astype(">f4"), np.arange(3), LARGE]
    content = opened(pickle.dumps({"arrays": arrays, "label": np.int64(4)}, protocol))
    assert content["label"] == 4
    for deferred, expected in zip(content["arrays"][::-1], arrays[::-1], strict=True):
        np.testing.assert_array_equal(load(deferred), expected)


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_arrays_are_not_held_in_memory(tmp_path, protocol):
    content = pickle.dumps([LARGE.copy() for _ in range(400)], protocol)
    with (tmp_path / "scratch").open("w+b") as scratch:
        tracemalloc.start()
        arrays = open_pickle(io.BytesIO(content), scratch, "a.pkl")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        np.testing.assert_array_equal(load(arrays[-1]), LARGE)
    assert peak < 400 * LARGE.nbytes / 4


def test_the_allow_list_holds():
    with pytest.raises(InputError, match=r"a\.pkl .* 'fractions\.Fraction'"):
        opened(pickle.dumps([LARGE, Fraction(1, 2)]))


@pytest.mark.parametrize("content", [b"", b"not a pickle", pickle.dumps(LARGE, 2)[:5000]], ids=len)
def test_a_damaged_pickle_is_named(content):
    with pytest.raises(InputError, match=r"a\.pkl is not a readable pickle"):
        opened(content)
