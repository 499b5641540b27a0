"""Both models, and the benchmarks' baselines, against what the authors' released models compute."""

import pytest
import torch
import torch.nn.functional as F
from safetensors.torch import load_file

from fedgraph.bench.eager_freqmixformer import EagerFreqMixFormer
from fedgraph.bench.eager_stgat import EagerSTGAT
from fedgraph.models import STGAT, FreqMixFormer, load_authors_weights
from fedgraph.models.authors_keys import UNUSED
from fedgraph.models.authors_weights import source_keys
from fedgraph.skeleton import get_layout
from tests.models.clips import batch_of, distance

STGAT_SHAPE = {"embedding": 32, "widths": [32, 64, 64], "strides": [1, 2, 1]}
MODELS = {
    "stgat": lambda backend: STGAT("ntu25", 9, **STGAT_SHAPE, backend=backend),
    "freqmixformer": lambda backend: FreqMixFormer("ntu25", 9, "paper", backend=backend),
}
BASELINES = {
    "stgat": lambda: EagerSTGAT(get_layout("ntu25"), 9, **STGAT_SHAPE),
    "freqmixformer": lambda: EagerFreqMixFormer(get_layout("ntu25"), 9, num_frames=64, num_persons=2),
}
# In float32, rounding moves a few activations across the kink of a ReLU, which changes gradients far more
# than logits: the eager FreqMixFormer's are 2% off too. The float64 cases are the sharp check.
FLOAT32_GRADIENT_TOLERANCE = {"stgat": 1e-2, "freqmixformer": 6e-2}


def golden(real_data, name, part):
    return load_file(real_data / "golden" / f"{name}.{part}.safetensors")


def channels_last(x):
    return x.permute(0, 4, 2, 3, 1)


@pytest.mark.parametrize("backend", ["reference", "fused"])
@pytest.mark.parametrize("dtype", [torch.float64, torch.float32], ids=str)
@pytest.mark.parametrize("name", MODELS)
def test_logits_and_gradients(real_data, name, dtype, backend):
    case = golden(real_data, name, "case")
    model = MODELS[name](backend).to(dtype)
    load_authors_weights(model, real_data / "golden" / f"{name}.weights.safetensors")
    clips = channels_last(case["x"]).to(dtype).requires_grad_()
    logit_tolerance = 1e-6 if dtype == torch.float64 else 1e-4
    gradient_tolerance = 1e-6 if dtype == torch.float64 else FLOAT32_GRADIENT_TOLERANCE[name]

    with torch.no_grad():
        assert distance(model.eval()(batch_of(clips)), case["logits_eval"]) < logit_tolerance
    logits = model.train()(batch_of(clips))
    assert distance(logits, case["logits_train"]) < logit_tolerance

    F.cross_entropy(logits, case["y"].long()).backward()
    actual, expected = clips.grad.flatten(0, 1), channels_last(case["grad_x"]).flatten(0, 1)
    assert distance(actual[:-1], expected[:-1]) < gradient_tolerance
    # The absent person's frames tie in every maximum over time, so only their sum has one right gradient.
    assert distance(actual[-1].sum(dim=0), expected[-1].sum(dim=0)) < gradient_tolerance

    ours = {theirs: key for key, sources in source_keys(model).items() for theirs in sources}
    gradients = {key.removeprefix("grad."): value for key, value in case.items() if key.startswith("grad.")}
    assert len(gradients) >= 3
    for key, expected in gradients.items():
        assert distance(model.get_parameter(ours[key]).grad, expected) < gradient_tolerance, key


@pytest.mark.parametrize("name", BASELINES)
def test_the_baselines_are_the_authors_models(real_data, name):
    case, weights = golden(real_data, name, "case"), golden(real_data, name, "weights")
    baseline = BASELINES[name]().eval()
    baseline.load_state_dict({key: value for key, value in weights.items() if not UNUSED.fullmatch(key)})
    with torch.no_grad():
        assert distance(baseline(channels_last(case["x"][-1:]).float()), case["logits_eval"][-1:]) < 1e-4
