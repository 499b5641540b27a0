import pytest
import scipy.fft
import torch

from fedgraph.errors import InputError
from fedgraph.nn import dct, idct


@pytest.mark.parametrize("norm", [None, "ortho"])
@pytest.mark.parametrize("length", [1, 2, 25, 64, 71])
def test_both_directions_match_scipy(length, norm):
    x = torch.randn(3, length, 2, dtype=torch.float64)
    for ours, theirs in ((dct, scipy.fft.dct), (idct, scipy.fft.idct)):
        torch.testing.assert_close(ours(x, 1, norm), torch.from_numpy(theirs(x.numpy(), axis=1, norm=norm)))


@pytest.mark.parametrize("transform", [dct, idct])
def test_gradients_half_precision_and_empty_input(transform):
    x = torch.randn(2, 5, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(transform, x)
    torch.testing.assert_close(transform(x.bfloat16()), transform(x.bfloat16().float()).bfloat16())
    assert transform(torch.empty(0, 5)).shape == (0, 5)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((torch.arange(3),), "floating-point"),
        ((torch.ones(3), 1), "no axis 1"),
        ((torch.ones(3), 0, "orth"), "ortho"),
    ],
)
def test_bad_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        dct(*arguments)
