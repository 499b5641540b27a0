import json
from pathlib import Path

import pytest
import torch

from fedgraph.ops.attention import trial
from fedgraph.ops.build import loader


def test_reports_a_healthy_kernel(cli):
    result = cli("doctor", "--json")
    report = json.loads(result.stdout)
    kernel = report["kernels"]["cpu"]
    assert (result.returncode, report["healthy"], kernel["backend"]) == (0, True, "fused-cpu")
    assert report["instruction_set"] in Path(kernel["library"]).parent.name
    assert [check["dtype"] for check in kernel["checks"]] == ["float32", "bfloat16", "float16"]
    assert all(0 < check["error"] < check["tolerance"] for check in kernel["checks"])


def test_a_wrong_kernel_fails(cli, monkeypatch):
    right = trial.fused_per_frame
    monkeypatch.setattr(trial, "fused_per_frame", lambda inputs: right(inputs) * 1.01)
    result = cli("doctor")
    assert result.returncode == 1
    assert "WRONG (error 1.0e-02" in result.stdout
    assert "--backend reference" in result.stderr


@pytest.mark.parametrize("name", ["temporal_conv", "batch_norm_act", "rank_one_maps", "channel_mix"])
def test_each_cpu_kernel_is_checked(cli, monkeypatch, name):
    right = getattr(torch.ops.fedgraph, name)
    monkeypatch.setattr(torch.ops.fedgraph, name, lambda x, *rest: right(x + x.flip(-1) / 100, *rest))
    assert cli("doctor").returncode == 1


def test_no_compiler_is_explained(cli, monkeypatch):
    monkeypatch.setenv("CXX", "[red]absent")
    monkeypatch.setattr(loader, "load_extension", loader.load_extension.__wrapped__)
    result = cli("doctor")
    assert result.returncode == 0
    assert "CPU backend  reference: No C++ compiler: CXX is '[red]absent'" in result.stdout
