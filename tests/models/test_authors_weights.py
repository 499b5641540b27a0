import copy
from pathlib import Path

import pytest
import torch
from safetensors.torch import save_file

from fedgraph.bench.eager_stgat import EagerSTGAT
from fedgraph.errors import InputError
from fedgraph.models import STGAT, FreqMixFormer, load_authors_weights
from fedgraph.skeleton import get_layout
from tests.models.clips import batch_of, chain, random_clips

SHAPE = {"embedding": 16, "widths": [16, 24], "strides": [1, 2]}


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    model = EagerSTGAT(get_layout("ntu25"), 5, **SHAPE)
    model(random_clips())
    return model.eval()


@pytest.mark.parametrize("form", ["safetensors", "torch", "parallel", "wrapped", "legacy"])
def test_each_form_of_checkpoint_loads(trained, tmp_path, form):
    state = {**trained.state_dict(), "graph_layers.0.atts": torch.zeros(1, 8, 75, 25)}
    prefixed = {f"module.{key}": value for key, value in state.items()}
    path = tmp_path / f"weights.{form}"
    if form == "safetensors":
        save_file(state, path)
    else:
        content = {"parallel": prefixed, "wrapped": {"model": prefixed, "optimizer": {"lr": 0.1}}}
        torch.save(content.get(form, state), path, _use_new_zipfile_serialization=form != "legacy")
    model = STGAT("ntu25", 5, **SHAPE).eval()
    load_authors_weights(model, path)
    torch.testing.assert_close(model(batch_of(random_clips())), trained(random_clips()))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: STGAT("ntu25", 6, **SHAPE), r"`fc.weight` \[5, 24\], where this model needs \[6, 24\]"),
        (lambda: STGAT(chain(20), 5, **SHAPE), "attention0s"),
        (lambda: STGAT("ntu25", 5), "lacks"),
        (lambda: STGAT("ntu25", 5, embedding=16, widths=[16], strides=[1]), "no place .* `graph_layers.1"),
        (lambda: FreqMixFormer("ntu25", 5), "not one of the authors' FreqMixFormer"),
    ],
)
def test_another_architecture_is_named_and_left_unchanged(trained, build, message):
    model = build()
    before = copy.deepcopy(model.state_dict())
    with pytest.raises(InputError, match=message):
        load_authors_weights(model, trained.state_dict())
    torch.testing.assert_close(model.state_dict(), before, rtol=0, atol=0)


class TouchesAFile:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    torch.save({"model": TouchesAFile(tmp_path / "ran")}, tmp_path / "weights.pt")
    with pytest.raises(InputError, match="could run code"):
        load_authors_weights(STGAT("ntu25", 5), tmp_path / "weights.pt")
    assert not (tmp_path / "ran").exists()


def test_unusable_files_are_named(trained, tmp_path):
    torch.save(trained.state_dict(), tmp_path / "cut.pt")
    save_file(trained.state_dict(), tmp_path / "cut.safetensors")
    for path in list(tmp_path.iterdir()):
        path.write_bytes(path.read_bytes()[:5000])
    torch.save([1, 2], tmp_path / "list.pt")
    (tmp_path / "empty.pt").touch()
    (tmp_path / "text.pt").write_text("<html>Sign in to download</html>")
    model = STGAT("ntu25", 5, **SHAPE)
    for path in [*tmp_path.iterdir(), tmp_path / "absent.pt"]:
        with pytest.raises(InputError, match=path.name):
            load_authors_weights(model, path)
