"""What `export` and `predict` say of a path or a file that they cannot use."""

import json

import pytest
from onnx import TensorProto, helper


def other_model(metadata):
    values = [helper.make_tensor_value_info(name, TensorProto.FLOAT, [1]) for name in "xy"]
    graph = helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], "other", values[:1], values[1:])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 18)], ir_version=10)
    helper.set_model_props(model, metadata)
    return model.SerializeToString()


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "There is no model at"),
        (b"", "cannot load"),
        (other_model({})[:-9], "copy or export it again"),
        (other_model({}), "lacks the metadata that `fedgraph export` writes"),
        (other_model({"fedgraph": json.dumps({"format_version": 1, "layout": 3})}), "has been edited"),
        (other_model({"fedgraph": json.dumps({"format_version": 99})}), "Upgrade fedgraph"),
    ],
    ids=["missing", "empty", "cut", "foreign", "edited", "newer"],
)
def test_predict_names_a_file_that_is_no_export(cli, tmp_path, content, message):
    if content is not None:
        (tmp_path / "model.onnx").write_bytes(content)
    result = cli("predict", tmp_path / "model.onnx", "clip.npy")
    assert result.returncode == 2
    assert message in result.stderr
    assert str(tmp_path / "model.onnx") in result.stderr


@pytest.mark.parametrize(
    ("out", "message"),
    [
        (".", "is a folder"),
        ("clip.npy", "does not end in .onnx"),
        ("new/model.onnx", "Create new first"),
        ("model.onnx", "is not a run folder"),
    ],
)
def test_export_checks_its_paths_first(cli, tmp_path, monkeypatch, out, message):
    monkeypatch.chdir(tmp_path)
    result = cli("export", "run", "--out", out)
    assert (result.returncode, message in result.stderr) == (2, True)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments", [["export", "run", "--out", "m.onnx"], ["predict", "m.onnx", "clip.npy"]]
)
def test_the_missing_extra_is_named(cli, monkeypatch, arguments):
    monkeypatch.setattr("fedgraph.cli.predictor_options.find_spec", lambda name: None)
    result = cli(*arguments)
    assert (result.returncode, "pip install '.[onnx]'" in result.stderr) == (2, True)
