"""What the training loop and the reports rely on, for both models and for a user's own."""

import copy
import json

import pytest
import torch
from torch import nn
from torch_geometric.data import Batch

from fedgraph.data import SkeletonGraph
from fedgraph.errors import InputError
from fedgraph.models import STGAT, FreqMixFormer, SkeletonModel
from fedgraph.models.registry import model_class
from tests.models.clips import batch_of, chain, distance, random_clips

both_models = pytest.mark.parametrize("model_type", [STGAT, FreqMixFormer])


class MeanPose(SkeletonModel):
    def __init__(self, layout, num_classes, size="tiny", **options):
        super().__init__(layout, num_classes, size, **options)
        self.classifier = nn.Linear(3 * self.layout.num_joints, num_classes)

    def features(self, batch):
        return self.clips(batch).mean(dim=(1, 2)).flatten(1)


def test_the_registry_finds_ours_and_a_users_model():
    assert (model_class("stgat"), model_class("freqmixformer")) == (STGAT, FreqMixFormer)
    model = model_class(f"{__name__}:MeanPose")("ntu25", 4)
    batch = batch_of(random_clips())
    assert model(batch).shape == (2, 4)
    assert model.attention_heads(model.state_dict()) == {}
    assert model.attention_map(batch) is None
    with pytest.raises(InputError, match="Did you mean 'freqmixformer'"):
        model_class("freqmix")


@pytest.mark.parametrize(
    ("model_type", "joints", "classes", "options", "count"),
    [
        (STGAT, 25, 60, {}, 5_607_740),
        (STGAT, 20, 10, {}, 5_551_690),
        (STGAT, 71, 11, {}, 6_443_019),
        (FreqMixFormer, 25, 60, {}, 2_050_704),
        (FreqMixFormer, 20, 10, {"num_frames": 32, "num_persons": 1}, 1_955_486),
    ],
)
def test_paper_size_has_the_published_models_parameters(model_type, joints, classes, options, count):
    model = model_type(chain(joints), classes, "paper", **options)
    assert sum(parameter.numel() for parameter in model.parameters()) == count


@both_models
def test_the_defaults_take_two_persons_and_the_sizes_frames(model_type):
    graph = SkeletonGraph.from_array(
        random_clips(frames=model_type.default_frames("tiny"))[0].numpy(), "ntu25", y=3
    )
    model = model_type(layout="ntu25", num_classes=60)
    assert model(Batch.from_data_list([graph, graph])).shape == (2, 60)
    assert model(graph).shape == (1, 60)


@both_models
@pytest.mark.parametrize(("persons", "frames", "joints"), [(1, 1, 2), (3, 7, 1), (1, 10, 20), (2, 5, 71)])
def test_any_shape_trains_every_parameter(model_type, persons, frames, joints):
    model = model_type(chain(joints), 3, "small", num_frames=frames, num_persons=persons)
    model(batch_of(random_clips(2, persons, frames, joints), chain(joints))).square().sum().backward()
    assert all(parameter.grad.isfinite().all() for parameter in model.parameters())


@both_models
def test_the_architecture_rebuilds_the_network_from_any_size(model_type):
    model = model_type("ntu25", 3, "tiny", num_frames=8).eval()
    rebuilt = model_type(
        "ntu25", 3, "paper", num_frames=8, **json.loads(json.dumps(model.architecture))
    ).eval()
    rebuilt.load_state_dict(model.state_dict())
    batch = batch_of(random_clips())
    assert torch.equal(rebuilt(batch), rebuilt.classifier(model.features(batch)))


@both_models
def test_skipping_absent_persons_changes_nothing(model_type):
    torch.manual_seed(0)
    clips = random_clips(4, persons=3, frames=6, dtype=torch.float64)
    clips[1:, 1], clips[:3, 2] = 0, 0
    skipping = model_type("ntu25", 3, num_frames=6, num_persons=3).double()
    computing = copy.deepcopy(skipping)
    rows = []
    skipping.blocks[0].register_forward_pre_hook(lambda _, inputs: rows.append(len(inputs[0])))
    # An input that needs a gradient is computed in full.
    for model, x in ((skipping, clips), (computing, clips.clone().requires_grad_())):
        model(batch_of(x)).square().sum().backward()
    assert rows[0] <= 8
    torch.testing.assert_close(skipping.state_dict(), computing.state_dict())
    torch.testing.assert_close(*([p.grad for p in model.parameters()] for model in (skipping, computing)))


@both_models
def test_bfloat16_stays_close_to_float32(model_type):
    torch.manual_seed(0)
    model, batch = model_type("ntu25", 8, num_frames=8), batch_of(random_clips(4))
    with torch.autocast("cpu", torch.bfloat16):
        logits = model(batch)
    logits.float().square().sum().backward()
    assert 0 < distance(logits.float(), model(batch)) < 0.05
    assert all(p.grad.dtype == torch.float32 and p.grad.isfinite().all() for p in model.parameters())


@both_models
def test_attention_is_declared_and_mapped_without_side_effects(model_type):
    model = model_type("ntu25", 3, num_frames=8)
    before = copy.deepcopy(model.state_dict())
    heads = model.attention_heads(before)
    assert len(heads) == 3 * len(model.blocks)
    assert all(tensor.dim() == 2 and tensor.numel() == before[key].numel() for key, tensor in heads.items())
    attention = model.attention_map(batch_of(random_clips()))
    assert attention.shape == (25, 25)
    assert attention.diagonal().mean() > attention.mean()
    assert all(module.training for module in model.modules())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


@both_models
def test_a_batch_that_does_not_fit_is_named(model_type):
    model = model_type("ntu25", 3, num_frames=8)
    short, long = (SkeletonGraph.from_array(random_clips(frames=frames)[0], "ntu25") for frames in (4, 8))
    for batch, message in [
        (batch_of(random_clips(joints=20), chain(20)), "'ntu25' has 25 joints, but the clips have 20"),
        (batch_of(random_clips(), chain(25)), "'ntu25' has other bones"),
        (Batch.from_data_list([short, long]), "must share"),
        (SkeletonGraph.from_array(random_clips()[0, ..., :2], "ntu25"), "3 coordinates"),
        (random_clips().numpy(), "not a ndarray"),
        (random_clips()[0], r"has \(2, 8, 25, 3\). Add the missing axes"),
        (random_clips(joints=20), "'ntu25' has 25 joints, but the clips have 20"),
        (random_clips()[..., :2], "3 coordinates"),
    ]:
        with pytest.raises(InputError, match=message):
            model(batch)


def test_reordered_edges_are_still_the_same_layout():
    model, batch = MeanPose("ntu25", 3), batch_of(random_clips())
    expected = model(batch)
    batch.edge_index = batch.edge_index.flip(1)
    assert torch.equal(model(batch), expected)


@both_models
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"size": "tinny"}, "Did you mean 'tiny'"),
        ({"width": [40]}, "Did you mean 'widths'"),
        ({"widths": 40}, "must be a list"),
        ({"widths": [40] * 9}, "one entry per"),
        ({"num_frames": 0}, "`num_frames` must be a whole number"),
        ({"backend": "fast"}, "Unknown backend"),
    ],
)
def test_impossible_settings_are_refused(model_type, options, message):
    with pytest.raises(InputError, match=message):
        model_type("ntu25", 3, **options)
