import pytest
import torch

from fedgraph.bench.eager_freqmixformer import EagerFreqMixFormer
from fedgraph.errors import InputError
from fedgraph.models import FreqMixFormer, load_authors_weights
from fedgraph.models.authors_weights import source_keys
from tests.models.clips import batch_of, chain, random_clips


@pytest.mark.parametrize("backend", ["reference", "fused"])
def test_every_gradient_matches_the_eager_model_on_an_odd_shape(backend):
    torch.manual_seed(0)
    layout, clips = chain(6), random_clips(3, 1, frames=9, joints=6, dtype=torch.float64)
    eager = EagerFreqMixFormer(layout, 4, num_frames=9, num_persons=1).double()
    model = FreqMixFormer(layout, 4, "paper", num_frames=9, num_persons=1, backend=backend).double()
    load_authors_weights(model, eager.state_dict())
    logits, expected = model(batch_of(clips, layout)), eager(clips)
    torch.testing.assert_close(logits, expected)
    (logits.square().sum() + expected.square().sum()).backward()
    sources = source_keys(model)
    for key, parameter in model.named_parameters():
        theirs = torch.cat([eager.get_parameter(name).grad.flatten() for name in sources[key]])
        torch.testing.assert_close(parameter.grad.flatten(), theirs, msg=key)


def test_clips_of_another_length_are_refused_with_the_remedy():
    with pytest.raises(InputError, match=r"32 frames of 2 .* `num_frames=8, num_persons=1`"):
        FreqMixFormer("ntu25", 3)(batch_of(random_clips(persons=1)))


@pytest.mark.parametrize("ancestor", [1, 2])
def test_ancestor_is_the_bone_stream(ancestor):
    layout, clips = chain(5), random_clips(joints=5)
    plain, relative = (FreqMixFormer(layout, 3, num_frames=8, ancestor=steps) for steps in (0, ancestor))
    relative.load_state_dict(plain.state_dict())
    bones = clips.clone()
    bones[:, :, :, ancestor:] -= clips[:, :, :, :-ancestor]
    torch.testing.assert_close(relative(batch_of(clips, layout)), plain(batch_of(bones, layout)))


def test_the_dct_along_time_is_another_model_with_the_same_parameters():
    torch.manual_seed(0)
    released, temporal = (
        FreqMixFormer("ntu25", 3, num_frames=8, dct_axis=axis) for axis in ("joints", "time")
    )
    temporal.load_state_dict(released.state_dict())
    clips = random_clips()
    clips[0, 1] = 0
    logits = temporal(batch_of(clips))
    logits.square().sum().backward()
    assert not torch.allclose(logits, released(batch_of(clips)), atol=1e-3)
    assert all(parameter.grad.isfinite().all() for parameter in temporal.parameters())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"widths": [32, 64]}, "multiples of 40"),
        ({"dct_axis": "times"}, "Did you mean 'time'"),
        ({"ancestor": -1}, "at least 0"),
    ],
)
def test_impossible_settings_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        FreqMixFormer("ntu25", 3, **options)
