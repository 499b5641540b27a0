import numpy as np

from fedgraph.data.transforms.gaps import fill_gaps

NAN = np.nan


def test_only_short_inner_gaps_are_interpolated():
    values = np.array([[NAN, 0, NAN, NAN, 3, NAN, NAN, NAN, 7, NAN], range(10)]).T
    clip = np.repeat(values[None, :, :, None], 3, axis=3)
    filled = fill_gaps(clip, max_gap=2)
    np.testing.assert_allclose(filled[0, :, 0, 2], [NAN, 0, 1, 2, 3, NAN, NAN, NAN, 7, NAN])
    np.testing.assert_array_equal(filled[0, :, 1], clip[0, :, 1])
    assert np.isnan(clip[0, 2, 0, 0])
