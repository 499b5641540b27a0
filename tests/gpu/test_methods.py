"""Every method on a simulated GPU, which refuses mixed devices and records waits."""

from dataclasses import replace
from functools import partial

import pytest

import fedgraph
from fedgraph.methods.registry import METHODS
from fedgraph.training.task import Task
from fedgraph.training.trainer import Trainer
from tests.federation.toy import CLASSES, RECIPE, distance, simulate
from tests.gpu.simulated import GPU, simulated_gpu
from tests.methods.test_backbones import BACKBONES, EARLY, FRAMES, LAYOUT, client

pytestmark = pytest.mark.slow


@pytest.fixture
def gpu(shim, monkeypatch):
    """The recorder, with `steps`: the waits of each training step, its batch's loading included."""
    fit = Trainer.fit

    def watched(batches):
        recorder.waits.clear()
        for batch in batches:
            yield batch
            recorder.steps.append(list(recorder.waits))
            recorder.waits.clear()

    def watched_fit(trainer, learner, backward=None, batches=None):
        return fit(trainer, learner, backward, watched(trainer.batches() if batches is None else batches))

    monkeypatch.setattr(Trainer, "fit", watched_fit)
    with simulated_gpu(shim) as recorder:
        recorder.steps = []
        yield recorder


def run(name, backbone, **options):
    backend = "fused" if options else "reference"
    model = partial(BACKBONES[backbone], LAYOUT, CLASSES, num_frames=FRAMES, num_persons=1, backend=backend)
    task = Task(model, replace(RECIPE, rounds=2, label_smoothing=0.1), seed=0)
    return simulate(METHODS[name], [client(0, 8), client(1, 4)], task, **options, **EARLY.get(name, {}))


@pytest.mark.parametrize(
    ("name", "backbone"), [*((name, "stgat") for name in METHODS), ("apfl", "freqmixformer")]
)
def test_no_step_waits_and_the_result_is_the_cpus(gpu, name, backbone):
    found = run(name, backbone, device=GPU).scored_weights(0)
    assert gpu.steps
    assert not any(gpu.steps)
    assert gpu.nondeterministic == []
    assert gpu.launches["fedgraph::norm_apply"] > 0
    assert distance(found, run(name, backbone).scored_weights(0)) < 1e-3


def test_a_whole_run_with_the_default_recipe(gpu, tmp_path):
    small = {"embedding": 8, "widths": [8], "strides": [1], "heads": 2, "joint_features": True, "readout": 8}
    settings = {"model.architecture": small | {"branch_dropout": 0.4, "joint_dropout": 0.15}, "report": False}
    settings |= {"preprocess.frames": 2, "train.optimizer": "adamw", "train.batch_size": 64}
    options = {"device": "cuda", "precision": "bf16", "rounds": 1, "out": tmp_path / "run"}
    result = fedgraph.run(method="fedavg", dataset="demo", settings=settings, **options)
    assert result.summary["backend"] == "fused-cuda"
    assert gpu.steps
    assert not any(gpu.steps)
    assert gpu.nondeterministic == []
