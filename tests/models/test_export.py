"""Whole models on a plain tensor, under `torch.export` and under `torch.compile`."""

import copy

import pytest
import torch

from fedgraph.models.registry import MODELS, model_class
from tests.models.clips import batch_of, chain, distance, random_clips

LAYOUT, FRAMES = chain(5), 8
OPTIONS = {"joint_features": True, "frame_stack": 4, "readout": 16}
STGAT = {"embedding": 8, "widths": [16], "strides": [2], "heads": 2, "taps": 3}
CASES = {
    "stgat": ("stgat", STGAT),
    "stgat-options": ("stgat", {**STGAT, **OPTIONS, "joint_embedding": True, "per_frame": True}),
    "freqmixformer": ("freqmixformer", {"widths": [40, 40], "depths": [1, 1]}),
    "freqmixformer-options": (
        "freqmixformer",
        {**OPTIONS, "widths": [40], "depths": [1], "dct_axis": "time"},
    ),
    "tcn": ("tcn", {"joint_dropout": 0}),
    "rom": ("rom", {}),
    "linear": ("linear", {}),
}


def build(case):
    torch.manual_seed(0)
    name, architecture = CASES[case]
    model = model_class(name)(LAYOUT, 3, num_frames=FRAMES, **architecture)
    torch.nn.init.normal_(model.classifier.weight)  # the linear model's starts at zero
    return model


def clips(count):
    """The last clip's second person is absent."""
    values = random_clips(count, frames=FRAMES, joints=LAYOUT.num_joints)
    values[-1, 1] = 0
    return values


def slow_except(quick, cases):
    return [pytest.param(case, marks=[] if case == quick else [pytest.mark.slow]) for case in cases]


@pytest.mark.parametrize("name", MODELS)
def test_a_tensor_gives_the_logits_of_its_graphs(name):
    model, x = build(name).eval(), clips(3)
    expected = model(batch_of(x, LAYOUT))
    assert torch.equal(model(batch_of(x, LAYOUT).to_tensor()), expected)
    assert torch.equal(model(x.double()), expected)
    channels_first = x.permute(0, 4, 2, 3, 1).contiguous()
    assert distance(model(channels_first.permute(0, 4, 2, 3, 1)), expected) < 1e-5


@pytest.mark.parametrize("case", slow_except("rom", CASES))
def test_an_exported_model_takes_any_batch_and_needs_only_torch(case, tmp_path):
    model = build(case).eval()
    program = torch.export.export(model, (clips(2),), dynamic_shapes=[{0: torch.export.Dim("clips")}])
    assert [node for node in program.graph.nodes if "fedgraph" in str(node.target)] == []
    torch.export.save(program, tmp_path / "model.pt2")
    loaded = torch.export.load(tmp_path / "model.pt2").module()
    for count in (1, 5):
        assert distance(loaded(clips(count)), model(clips(count))) < 1e-4


@pytest.mark.parametrize("case", slow_except("linear", MODELS))
def test_compile_captures_a_whole_training_step(case):
    torch.compiler.reset()
    eager = build(case)
    compiled = copy.deepcopy(eager)
    compiled.compile(fullgraph=True, backend="aot_eager")
    results = []
    for model in (compiled, eager):
        logits = model(clips(3))
        logits.square().sum().backward()
        gradients = torch.cat([parameter.grad.flatten() for parameter in model.parameters()])
        state = torch.cat([value.flatten().float() for value in model.state_dict().values()])
        results.append((logits, gradients, state))
    assert max(map(distance, *results)) < 1e-3
