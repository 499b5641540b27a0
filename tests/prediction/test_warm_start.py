import numpy as np
import pytest

import fedgraph
from fedgraph.errors import InputError
from fedgraph.models.options import OPTIONS_OFF
from fedgraph.runs.saved_run import SavedRun
from fedgraph.skeleton import get_layout
from fedgraph.skeleton.layout_file import read_layout
from fedgraph.yaml_text import dump_yaml, read_yaml
from tests.prediction.clinic import LABELS, perform, write_clinic
from tests.runs.quick import quick_run


def start_from(source, data, out, layout="ntu25", **settings):
    """A run that hardly trains, so that its weights are those it started with."""
    values = {"model.init_from": str(source), "train.lr": 1e-12, "report": False}
    values |= {f"model.{key}": value for key, value in settings.items()}
    options = {"dataset": "folder", "data": data, "layout": layout, "rounds": 1, "threads": 1}
    return fedgraph.run(method="fedavg", settings=values, out=out, **options)


def parameters(run, client=None):
    return {
        name: value.detach().numpy() for name, value in fedgraph.load(run, client).model.named_parameters()
    }


@pytest.mark.parametrize("client", [None, "south"])
def test_a_new_site_takes_the_weights_with_classes_matched_by_name(trained, tmp_path, client):
    data = write_clinic(tmp_path / "data", labels=("arm_swing", *LABELS))
    run = start_from(trained.path, data, tmp_path / "run", init_client=client)
    new = parameters(run.path)
    for name, old in parameters(trained.path, client).items():
        np.testing.assert_allclose(new[name][-len(old) :] if old.ndim else new[name], old, atol=1e-6)
    assert "normalise: facing" in (run.path / "config.yaml").read_text()


def test_a_richer_skeleton_is_narrowed_and_a_poorer_one_is_refused(trained, clinic, tmp_path):
    layout = tmp_path / "trunk.yaml"
    layout.write_text(
        "joints: [head, left_shoulder, right_shoulder, pelvis]\nbones: [[0, 1], [0, 2], [0, 3]]"
    )
    joints = get_layout("ntu25").indices(read_layout(layout).joints)
    trunks = write_clinic(tmp_path / "trunks", joints=joints)
    with pytest.raises(InputError, match=r"trained on layout 'ntu25', and this data has 'trunk'"):
        start_from(trained.path, trunks, tmp_path / "poorer", layout)

    source = quick_run(tmp_path / "source", dataset="folder", data=trunks, layout=layout)
    richer = fedgraph.load(start_from(source.path, clinic, tmp_path / "richer").path)
    clip = perform("drumming", 0)
    assert richer.layout.name == "trunk"
    assert richer(clip) == richer(clip[:, joints])


def test_a_run_stored_before_the_model_had_options_is_continued_without_them(clinic, tmp_path):
    options = {"dataset": "folder", "data": clinic, "layout": "ntu25"}
    old = quick_run(tmp_path / "old", settings={"defaults_version": 1}, **options).path
    stored = read_yaml(old / "config.yaml")
    for key in OPTIONS_OFF:
        del stored["model"]["architecture"][key]
    del stored["defaults_version"]
    (old / "config.yaml").write_text(dump_yaml(stored))
    new = SavedRun(quick_run(tmp_path / "new", settings={"model.init_from": old}, **options).path).config
    assert (new.train.optimizer, new.model.architecture["readout"]) == ("adamw", 0)
