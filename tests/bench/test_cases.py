from dataclasses import replace

import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from fedgraph.bench import flops
from fedgraph.bench.cases import select
from fedgraph.bench.measure import OURS
from fedgraph.bench.skeletons import SKELETONS
from fedgraph.bench.suite import run_cases
from fedgraph.errors import InputError
from fedgraph.models import STGAT, FreqMixFormer
from fedgraph.skeleton import get_layout
from tests.models.clips import batch_of, random_clips

BLOCKS = [case.name for case in select([]) if "/n25" in case.name]


def names(*patterns):
    return [case.name for case in select(patterns)]


@pytest.mark.parametrize("name", ["ntu25", "romp71"])
def test_the_skeletons_are_the_shipped_ones(name):
    shipped = get_layout(name)
    ours = SKELETONS[shipped.num_joints]
    assert (sorted(map(sorted, ours.bones)), ours.root) == (sorted(map(sorted, shipped.bones)), shipped.root)


def test_cases_are_chosen_by_name_family_or_pattern():
    assert names("stgat/paper") == ["stgat/paper"]
    assert names("mix/*-c64") == ["mix/n25-c64", "mix/n71-c64"]
    assert len(names("mix")) == len(names("mix", "mix/n25-c64")) == 6
    assert set(names()) < set(names("all"))
    with pytest.raises(InputError, match="Did you mean 'stgat/paper'"):
        select(["stgat/papr"])


@pytest.mark.parametrize(
    "name",
    [
        *BLOCKS,
        "stgat/tiny",
        "freqmixformer/tiny-n71",
        *(pytest.param(name, marks=pytest.mark.slow) for name in names("*/paper", "*-alone", "*-bf16")),
    ],
)
def test_ours_agrees_with_each_baseline_on_short_clips(name):
    (case,) = select([name])
    state = torch.get_rng_state()
    report = run_cases([replace(case, frames=4)], torch.device("cpu"), clips=3, seconds=0)
    *baselines, ours = report.measurements
    assert baselines[0].speedup == 1
    assert ours.variant == OURS
    assert ours.error < (0.05 if name.endswith("bf16") else 1e-4)
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("name", [*BLOCKS, "stgat/tiny", "growth/freqmixformer/base"])
@pytest.mark.parametrize("backend", ["fused", "reference"])
def test_ours_runs_on_the_backend_that_is_asked_for(name, backend):
    (case,) = select([name])
    ours = replace(case, frames=2).workload(1, torch.device("cpu"), backend).variants[OURS]
    with torch.profiler.profile(activities=[torch.profiler.ProfilerActivity.CPU]) as recorded:
        ours.forward()
    assert any(event.name.startswith("fedgraph::") for event in recorded.events()) == (backend == "fused")


@pytest.mark.parametrize(
    ("model_type", "count"), [(STGAT, flops.stgat), (FreqMixFormer, flops.freqmixformer)]
)
def test_the_operation_count_is_torchs_less_the_small_products(model_type, count):
    model = model_type("ntu25", 3, "paper", num_frames=64, num_persons=1, backend="reference")
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        model(batch_of(random_clips(1, 1, frames=64)))
    ours = count(model.architecture, sequences=1, frames=64, joints=25) / 3
    assert 0.95 < ours / counter.get_total_flops() <= 1
