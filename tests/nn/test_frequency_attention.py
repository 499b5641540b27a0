import pytest
import torch

from fedgraph.errors import InputError
from fedgraph.nn import FrequencyAttention
from fedgraph.nn.frequency_attention import tree_graphs

FORK = torch.tensor([[0, 1, 1], [1, 2, 3]])


def graphs(layer, x):
    return layer(x, return_attention_weights=True)[1]


def test_tree_graphs_link_a_joint_to_itself_its_children_and_its_parent():
    itself, children, parent = tree_graphs(FORK, 5, root=0)
    assert torch.equal(itself, torch.eye(5))
    assert children[:, 1].tolist() == [0, 0, 0.5, 0.5, 0]
    assert parent.nonzero().tolist() == [[0, 1], [1, 2], [1, 3]]


def test_the_returned_graphs_are_the_ones_applied():
    torch.manual_seed(0)
    layer, x = FrequencyAttention(3, 16, FORK), torch.randn(2, 6, 4, 3)
    torch.nn.init.zeros_(layer.gate_taps)
    out, weights = layer(x, return_attention_weights=True)
    values = layer.values(x).unflatten(3, (3, 4, 4))
    torch.testing.assert_close(out, 1.5 * torch.einsum("btukic,bkiuv->btvic", values, weights).flatten(3))


@pytest.mark.parametrize(("dct_axis", "sees_order"), [("joints", False), ("time", True)])
def test_only_the_dct_along_time_sees_the_order_of_frames(dct_axis, sees_order):
    torch.manual_seed(0)
    layer = FrequencyAttention(3, 8, FORK, dct_axis=dct_axis).double()
    slow = torch.linspace(-4, 4, 8, dtype=torch.float64).view(1, 8, 1, 1) * torch.randn(4, 3)
    fast = slow[:, [0, 7, 1, 6, 2, 5, 3, 4]]
    change = (graphs(layer, slow) - graphs(layer, fast)).abs().max()
    assert change > 1e-3 if sees_order else change < 1e-12


@pytest.mark.parametrize("dct_axis", ["joints", "time"])
def test_gradients_are_right(dct_axis):
    torch.manual_seed(0)
    layer = FrequencyAttention(2, 8, FORK, dct_axis=dct_axis).double()
    x = torch.randn(1, 3, 4, 2, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(layer, x, fast_mode=True)


def test_repr():
    assert repr(FrequencyAttention(3, 8, FORK)) == "FrequencyAttention(3, 8, num_joints=4, dct_axis='joints')"


@pytest.mark.parametrize(
    ("out_channels", "options", "message"), [(12, {}, "multiple of 8"), (8, {"root": 4}, "from 0 to 3")]
)
def test_impossible_settings_are_refused(out_channels, options, message):
    with pytest.raises(InputError, match=message):
        FrequencyAttention(3, out_channels, FORK, **options)
