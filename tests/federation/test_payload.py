import pytest
import torch

from fedgraph.federation.payload import decode, digest, encode, size_in_bytes


@pytest.mark.parametrize("half", [torch.float16, torch.bfloat16])
def test_a_round_trip_keeps_types_shapes_and_plain_values(half):
    shared = torch.arange(6.0).view(2, 3)
    payload = {
        "model": {
            "counter": torch.tensor(7),
            "half": torch.ones(2, dtype=half),
            "view": shared.t(),
        },
        "models": [{"same": shared}, {"same": shared}],
        "model/view": torch.zeros(0),
        "plain": {"name": "007", "rate": 0.1, "none": None, "flags": [True, 2]},
    }
    restored = decode(encode(payload))

    assert restored.pop("plain") == payload.pop("plain")
    torch.testing.assert_close(restored, payload, rtol=0, atol=0)
    assert restored["model"]["counter"].shape == ()


def test_keys_that_json_would_change_are_refused():
    with pytest.raises(TypeError, match="members"):
        encode({"members": {3: 1}})


def test_the_digest_sees_names_types_shapes_and_values_but_not_order():
    zeros = torch.zeros(4)
    assert digest({"a": zeros, "b": zeros + 1}) == digest({"b": zeros + 1, "a": zeros})
    variants = [{"a": zeros}, {"b": zeros}, {"a": zeros.int()}, {"a": zeros.view(2, 2)}, {"a": zeros + 1e-30}]
    assert len({digest(variant) for variant in variants}) == len(variants)


def test_the_size_counts_every_nested_tensor():
    assert size_in_bytes({"a": torch.zeros(3), "b": [{"c": torch.tensor(1)}], "d": "text"}) == 12 + 8
