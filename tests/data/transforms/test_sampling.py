import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fedgraph.data.transforms.sampling import SAMPLERS, freqmixformer, stgat


@given(st.sampled_from(sorted(SAMPLERS)), st.integers(1, 400), st.integers(1, 200), st.booleans())
def test_positions_are_in_order_and_inside_the_clip(name, length, frames, training):
    positions = SAMPLERS[name](length, frames, np.random.default_rng(0) if training else None)
    assert len(positions) == frames
    assert (np.diff(positions) >= 0).all()
    assert 0 <= positions[0] <= positions[-1] <= length - 1


def test_stgat_selects_150_and_crops_128():
    assert stgat(70, 128, None).tolist() == [i * 70 // 150 for i in range(11, 139)]
    rng = np.random.default_rng(0)
    assert np.bincount(stgat(70, 128, rng).astype(int)).max() == 3
    assert {stgat(150, 128, rng)[0] for _ in range(300)} == set(range(23))


def test_freqmixformer_resamples_as_torch_does():
    import torch

    cropped = torch.arange(200.0)[5:-5].view(1, 1, -1)
    expected = torch.nn.functional.interpolate(cropped, 64, mode="linear").flatten()
    assert freqmixformer(200, 64, None) == pytest.approx(expected.numpy(), abs=1e-4)


def test_freqmixformer_crops_half_to_all_but_at_least_64_frames():
    rng = np.random.default_rng(0)
    spans = [np.ptp(freqmixformer(400, 64, rng)) * 64 / 63 for _ in range(200)]
    assert 200 <= round(min(spans)) < 210 < 390 < max(spans) <= 400
    assert freqmixformer(64, 64, rng).tolist() == list(range(64))
