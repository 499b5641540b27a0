"""Replayed passes give the results of ordinary ones, to the last bit."""

from copy import deepcopy
from functools import partial

import pytest
import torch
import torch.nn.functional as F

from fedgraph.config import TrainConfig
from fedgraph.data.batching import collate
from fedgraph.data.transfer import to_device
from fedgraph.methods.apfl import APFL
from fedgraph.models import STGAT, FreqMixFormer
from fedgraph.models.absent import distinct_sequences
from fedgraph.models.registry import model_class
from fedgraph.models.tcn import TCN
from fedgraph.ops.precision import gpu_settings
from fedgraph.training import cuda_graphs
from fedgraph.training.learner import Learner
from fedgraph.training.task import Task
from fedgraph.training.weights import copy_weights, live_tensors
from tests.federation.toy import RECIPE, simulate
from tests.gpu.conftest import only_on_gpu
from tests.methods.test_backbones import client
from tests.models.clips import chain

LAYOUT, FRAMES, CLIPS = chain(5), 4, 4
RANDOM = {"joint_features": True, "joint_dropout": 0.2, "readout": 8, "branch_dropout": 0.3}
MODELS = {
    "stgat": partial(STGAT, embedding=8, widths=[8], strides=[1], heads=2, **RANDOM),
    "freqmixformer": partial(FreqMixFormer, widths=[40], depths=[1], **RANDOM),
    "tcn": partial(TCN, width=8),
}


@pytest.fixture
def replays(monkeypatch):
    """The captured passes that were replayed, in order."""
    found, replay = [], cuda_graphs.CapturedPasses.__call__
    monkeypatch.setattr(cuda_graphs.CapturedPasses, "__call__", lambda *a: found.append(a[0]) or replay(*a))
    return found


def batch(step, device):
    """One clip has a second person, or two have in every other step. Which ones differs between steps."""
    generator = torch.Generator().manual_seed(step)
    clips = torch.randn(CLIPS, 2, FRAMES, LAYOUT.num_joints, 3, generator=generator)
    clips[torch.randperm(CLIPS, generator=generator)[1 + step % 2 :], 1] = 0
    labels = torch.randint(3, (CLIPS,), generator=generator)
    return to_device(collate(clips.numpy(), LAYOUT, labels.numpy()), device)


def new_model(name, backend="fused", batches_seen=10):
    torch.manual_seed(0)
    model = MODELS[name](LAYOUT, 3, num_frames=FRAMES, backend=backend)
    for key, tensor in model.state_dict().items():
        if key.endswith("num_batches_tracked"):
            tensor.fill_(batches_seen)
    return model


def learner(model, device, graphs, bfloat16=False, seed=0):
    return Learner(
        deepcopy(model).to(device),
        copy_weights(live_tensors(model)),
        dict(model.named_parameters()),
        train=TrainConfig(),
        lr=0.01,
        criterion=lambda logits, labels: F.cross_entropy(logits.float(), labels),
        autocast=torch.autocast("cuda", torch.bfloat16, enabled=bfloat16),
        seed=seed,
        graphs=graphs,
    )


def train(learners, device, steps):
    """All gradients are taken before any is used, so that graphs which share memory would spoil them."""
    with gpu_settings("fp32"):
        for step in steps:
            for each in learners:
                each.backward(batch(step, device))
            for each in learners:
                each.step()
    return [each.weights() for each in learners]


def assert_replays_change_nothing(device, model, steps, count=1, bfloat16=False):
    found, expected = (
        train([learner(model, device, graphs, bfloat16, seed) for seed in range(count)], device, range(steps))
        for graphs in (cuda_graphs.CudaGraphs(), None)
    )
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("name", MODELS)
def test_replays_follow_the_batch_and_the_seed(device, replays, name):
    assert_replays_change_nothing(device, new_model(name), steps=8)
    assert (len(replays), len(set(replays))) == (4, 2)


@only_on_gpu
@pytest.mark.parametrize("bfloat16", [False, True])
@pytest.mark.parametrize("backend", ["fused", "reference"])
@pytest.mark.parametrize("name", MODELS)
def test_two_models_share_the_graphs_memory(device, replays, name, backend, bfloat16):
    assert_replays_change_nothing(device, new_model(name, backend), 12, count=2, bfloat16=bfloat16)
    assert len(replays) >= 16


def test_new_statistics_are_averaged_before_anything_is_captured(device, replays):
    assert_replays_change_nothing(device, new_model("tcn", batches_seen=6), steps=10)
    assert len(replays) == 2


def test_a_changed_mode_is_not_replayed(device, replays):
    found = []
    for graphs in (cuda_graphs.CudaGraphs(), None):
        each = learner(new_model("tcn"), device, graphs)
        train([each], device, [0, 2, 4])
        each.model.readout.eval()
        found.append(train([each], device, [6]))
    torch.testing.assert_close(*found, rtol=0, atol=0)
    assert len(replays) == 1


def test_a_hook_sees_every_pass(device, replays):
    each, calls = learner(new_model("tcn"), device, cuda_graphs.CudaGraphs()), []
    train([each], device, [0, 2, 4])
    each.model.classifier.register_forward_hook(lambda *_: calls.append(1))
    train([each], device, [6, 8])
    assert (len(replays), len(calls)) == (1, 2)


@pytest.mark.parametrize("cause", ["own model", "little memory"])
def test_when_nothing_is_captured(device, replays, monkeypatch, cause):
    model = new_model("tcn")
    if cause == "own model":
        model.__class__ = type("Own", (TCN,), {})
    else:
        monkeypatch.setattr(torch.cuda, "mem_get_info", lambda device: (0, 1))
    train([learner(model, device, cuda_graphs.CudaGraphs())], device, [0, 2, 4])
    assert replays == []


@pytest.mark.parametrize("name", ["rom", "linear"])
def test_the_models_without_batch_norm_are_replayed(device, replays, name):
    assert_replays_change_nothing(device, model_class(name)(LAYOUT, 3, num_frames=FRAMES), steps=6)
    assert len(replays) == 2


def test_a_run_replays_only_on_request(device, replays, monkeypatch):
    def trained():
        model = partial(model_class("rom"), LAYOUT, 3, num_frames=FRAMES, num_persons=1)
        history = simulate(APFL, [client(0, 8)], Task(model, RECIPE, seed=0), device=device)
        return history.scored_weights(0)

    monkeypatch.delenv("FEDGRAPH_CUDA_GRAPHS", raising=False)
    expected = trained()
    assert replays == []
    monkeypatch.setenv("FEDGRAPH_CUDA_GRAPHS", "1")
    torch.testing.assert_close(trained(), expected, rtol=0, atol=0)
    assert len(set(replays)) == 2


@pytest.mark.parametrize("by_person", [False, True])
def test_a_few_sizes_serve_any_absent_persons(device, by_person):
    generator, sizes = torch.Generator().manual_seed(0), set()
    for share in torch.linspace(0, 0.9, 24):
        clips = torch.randn(32, 2, 1, LAYOUT.num_joints, 3, generator=generator)
        clips *= torch.rand(32, 2, 1, 1, 1, generator=generator) < share
        sent = clips.to(device)
        if (distinct := distinct_sequences(sent, "fused", by_person=by_person)) is None:
            continue
        sizes.add(len(distinct.kept))
        assert torch.equal(distinct.expand(distinct.keep(sent.flatten(0, 1))).cpu(), clips.flatten(0, 1))
        kept, counts, origins = (tensor.cpu() for tensor in distinct)
        assert counts.tolist() == origins.bincount().tolist()
        assert not by_person or torch.equal(kept[origins] % 2, torch.arange(64) % 2)
    assert len(sizes) > 8
    assert all(size % 4 == 0 for size in sizes)
