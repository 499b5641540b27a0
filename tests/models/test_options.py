"""The options beyond the papers, and the TCN that is made of the same layers."""

import copy
from functools import partial

import pytest
import torch

from fedgraph.errors import InputError
from fedgraph.models import STGAT, TCN, FreqMixFormer
from fedgraph.models.options import TwoBranchReadout
from fedgraph.nn.joint_features import JointFeatures, stack_frames
from fedgraph.nn.temporal_readout import TemporalReadout
from tests.models.clips import batch_of, chain, distance, random_clips

OPTIONS = {"joint_features": True, "frame_stack": 4, "readout": 8}
MODELS = {
    "stgat": partial(STGAT, widths=[8], strides=[1], **OPTIONS),
    "freqmixformer": partial(FreqMixFormer, **OPTIONS),
    "tcn": partial(TCN, width=8, joint_dropout=0),
}
each_model = pytest.mark.parametrize("build", MODELS.values(), ids=MODELS)


@each_model
@pytest.mark.parametrize(("persons", "frames", "joints"), [(1, 1, 2), (3, 7, 1), (2, 9, 20)])
def test_any_shape_trains_every_parameter(build, persons, frames, joints):
    model = build(chain(joints), 3, num_frames=frames, num_persons=persons)
    batch = batch_of(random_clips(2, persons, frames, joints), chain(joints))
    model(batch).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())
    attention = model.attention_map(batch)
    assert isinstance(model, TCN) or attention.shape == (joints, joints)


@each_model
def test_skipping_absent_persons_changes_nothing(build):
    torch.manual_seed(0)
    clips = random_clips(4, persons=3, frames=6, dtype=torch.float64)
    clips[1:, 1], clips[:3, 2] = 0, 0
    skipping = build("ntu25", 3, num_frames=6, num_persons=3).double()
    computing = copy.deepcopy(skipping)
    for model, x in ((skipping, clips), (computing, clips.clone().requires_grad_())):
        model(batch_of(x)).square().sum().backward()
    torch.testing.assert_close(skipping.state_dict(), computing.state_dict())
    torch.testing.assert_close(*([p.grad for p in model.parameters()] for model in (skipping, computing)))


@each_model
def test_bfloat16_stays_close_to_float32(build):
    torch.manual_seed(0)
    model, batch = build("ntu25", 8, num_frames=8), batch_of(random_clips(4))
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(batch)
    logits.float().square().sum().backward()
    assert 0 < distance(logits.float(), model(batch)) < 0.05


def test_the_features_of_a_bone_that_grows_while_the_body_moves():
    layout = chain(2)
    features = JointFeatures(layout).eval()
    x = torch.zeros(1, 2, 2, 3)
    x[0, :, layout.root, 0] = x[0, :, 1 - layout.root, 0] = torch.tensor([0.0, 3.0])
    x[0, :, 1 - layout.root, 1] = torch.tensor([2.0, 6.0])
    expected = torch.tensor([0, 6, 0, 0, 1, 0, 1.5, 2, 0, 3, 4, 0, 5])
    torch.testing.assert_close(features(x)[0, 1, 1 - layout.root], expected, rtol=0.01, atol=1e-6)


def test_a_dropped_joint_is_dropped_in_every_frame_and_only_in_training():
    torch.manual_seed(0)
    features, x = JointFeatures(chain(20), dropout=0.3), torch.randn(30, 5, 20, 3)
    zero = features(x) == 0
    dropped = zero.all(dim=3).all(dim=1)
    assert torch.equal(zero.all(dim=3).any(dim=1), dropped)
    assert dropped.float().mean() == pytest.approx(0.3, abs=0.06)
    assert features.eval()(x).any(dim=3).all()


def test_stacking_keeps_each_joints_frames_together():
    x = torch.arange(1.0, 7).view(1, 3, 2, 1)
    assert stack_frames(x, 2).tolist() == [[[[1, 3], [2, 4]], [[5, 0], [6, 0]]]]


def test_the_readouts_convolution_is_a_dilated_one():
    readout, x = TemporalReadout(6, 4, [2]).eval(), torch.randn(2, 7, 2, 3)
    hidden = readout.projection_norm(readout.projection(x.flatten(2)))
    weight = readout.convs[0].weight.view(4, 3, 4).transpose(1, 2)
    hidden = readout.norms[0](torch.conv1d(hidden.mT, weight, padding=2, dilation=2).mT, hidden)
    torch.testing.assert_close(readout(x), torch.cat([hidden.mean(1), hidden.amax(1)], 1))


def test_a_branch_is_dropped_at_the_rate_and_never_both():
    torch.manual_seed(0)
    readout = TwoBranchReadout(2, 3, 3, {"readout": 8, "branch_dropout": 0.4}, "auto")
    x = torch.randn(500, 4, 2, 3)
    kept = readout(x, x).view(500, 2, -1).any(dim=2)
    assert kept.any(dim=1).all()
    assert kept.float().mean(dim=0).tolist() == pytest.approx([0.6, 0.6], abs=0.07)
    assert readout.eval()(x, x).view(500, 2, -1).any(dim=2).all()


@pytest.mark.parametrize("option", [{"readout": -1}, {"branch_dropout": 0.6}, {"joint_features": "yes"}])
def test_impossible_options_are_refused(option):
    with pytest.raises(InputError, match=f"`{next(iter(option))}` must be"):
        STGAT("ntu25", 3, **option)
