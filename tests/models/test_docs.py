"""The Python in the pages on models, layers and transforms runs as printed."""

import re

import pytest
import torch

from fedgraph.bench.eager_stgat import EagerSTGAT
from fedgraph.models import STGAT
from fedgraph.skeleton import get_layout
from tests.conftest import ROOT


def run_page(name):
    names = {}
    for code in re.findall(r"```python\n(.*?)```", (ROOT / "docs" / name).read_text("utf-8"), re.DOTALL):
        exec(code, names)
    return names


def test_layers():
    names = run_page("layers.md")
    assert (names["out"].shape, names["graphs"].shape) == ((320, 16), (2, 3, 4, 5, 5))


@pytest.mark.slow
def test_data_sets_and_transforms():
    names = run_page("pyg.md")
    assert names["logits"].shape == (16, 11)
    assert sum(map(len, names["by_client"].values())) == len(names["augmented"]) == len(names["train"])
    assert names["augmented"][0].x.shape == names["test"][0].x.shape
    assert names["graph"].edge_attr.shape == (names["graph"].num_edges, 1)


@pytest.fixture
def checkpoint(tmp_path, monkeypatch):
    plan = STGAT.presets["paper"]
    weights = EagerSTGAT(get_layout("ntu25"), 60, plan["widths"], plan["strides"], 64).state_dict()
    monkeypatch.chdir(tmp_path)
    torch.save(weights, "weights.pt")
    return weights


def test_models(checkpoint):
    names = run_page("models.md")
    assert names["logits"].shape == (2, 60)
    assert torch.equal(names["model"].classifier.weight, checkpoint["fc.weight"])
    assert names["MeanPose"]("ntu25", 7)(names["graph"]).shape == (1, 7)
