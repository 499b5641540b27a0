import math

import pytest
import torch

from fedgraph.models import RangeOfMotion
from fedgraph.runs.configuration import load_run_config
from tests.models.clips import batch_of, chain, random_clips


def test_the_range_of_a_bone_that_swings_and_grows_while_the_body_moves():
    layout = chain(2)
    clips = torch.zeros(1, 1, 2, 2, 3)
    clips[0, 0, 1] += 7
    clips[0, 0, :, 1 - layout.root] += torch.tensor([[2.0, 0, 0], [3, 3, 0]])
    ranges = RangeOfMotion(layout, 2).ranges(clips)[0, 0]
    expected = torch.tensor([1 - math.sqrt(0.5), math.sqrt(0.5), 0]) / 2
    torch.testing.assert_close(ranges[1 - layout.root], expected, rtol=0, atol=2e-4)
    assert ranges[layout.root].max() < 2e-4


@pytest.mark.parametrize(("persons", "frames", "joints"), [(1, 1, 2), (3, 7, 1), (2, 9, 20)])
def test_any_shape_has_finite_gradients_even_with_an_absent_person(persons, frames, joints):
    model, clips = RangeOfMotion(chain(joints), 3), random_clips(2, persons, frames, joints)
    clips[0, -1] = 0
    model(batch_of(clips.requires_grad_(), chain(joints))).square().sum().backward()
    assert all(tensor.grad.isfinite().all() for tensor in (clips, *model.parameters()))


def test_it_is_the_default_for_correctness_alone_with_augmentation_that_keeps_that_label():
    gesture = load_run_config(dataset="irds")
    correctness = load_run_config(dataset="irds", settings=["data.target=correctness"])
    assert (gesture.model.name, gesture.preprocess.mirror) == ("stgat", 0)
    assert (correctness.model.name, correctness.model.architecture) == ("rom", {})
    assert (correctness.preprocess.mirror, correctness.preprocess.shrink) == (0.5, 0)
