import pytest
import torch
from torch import nn

from fedgraph.training.weights import TensorNames, live_tensors, weighted_mean
from tests.federation.toy import toy_task


def test_roles_come_from_module_types():
    names = toy_task().names
    assert {name.partition(".")[0] for name in names.norm} == {"whiten"}
    assert len(names.norm) == 5
    assert names.head == {"classifier.weight", "classifier.bias"}
    assert names.all - names.parameters == names.norm - {"whiten.weight", "whiten.bias"}


def test_a_tied_parameter_counts_once_and_a_constant_not_at_all():
    model = nn.ModuleDict({"first": nn.Linear(2, 2, bias=False), "classifier": nn.Linear(2, 2, bias=False)})
    model["classifier"].weight = model["first"].weight
    model.register_buffer("adjacency", torch.eye(2), persistent=False)
    assert list(live_tensors(model)) == ["first.weight"]
    assert TensorNames.of(model).head == {"first.weight"}


def test_the_sum_is_taken_in_float64():
    models = [({"w": torch.tensor([value])}, 1) for value in (1e8, 3.0, -1e8)]
    assert weighted_mean(models)["w"].item() == 1.0


def test_a_model_of_weight_zero_has_no_say_and_inputs_are_left_alone():
    kept = {"w": torch.ones(1, dtype=torch.float64), "count": torch.tensor(1)}
    mean = weighted_mean(
        [(kept, 1), ({"w": torch.full((1,), torch.nan), "count": torch.tensor(9)}, 0), (kept, 2)]
    )
    assert (mean["w"].item(), mean["count"].item(), kept["w"].item()) == (1, 1, 1)


def test_extrapolation_is_refused():
    with pytest.raises(ValueError, match="negative"):
        weighted_mean([({"variance": torch.ones(1)}, -0.5)])
