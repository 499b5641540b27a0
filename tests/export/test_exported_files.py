"""A file of each built-in model, in ONNX Runtime, without torch, and in a browser."""

import json
import os
import re
import shutil
import subprocess
from typing import NamedTuple

import numpy as np
import onnx
import pytest

import fedgraph
from fedgraph.data.recording import Recording
from fedgraph.export.selfcheck import trial_clips
from fedgraph.models.registry import MODELS
from fedgraph.prediction import Predictor
from fedgraph.prediction.onnx_predictor import OnnxPredictor
from fedgraph.skeleton import get_layout
from tests.conftest import ROOT
from tests.data.recordings import movement, openpose_files
from tests.data.stores import write_files
from tests.export.browser import EXAMPLE, use_page
from tests.export.clips import awkward_clips
from tests.prediction.clinic import perform, write_clinic
from tests.releases.stored import PROBE, RELEASES, command, unpack
from tests.runs.quick import quick_run

pytestmark = pytest.mark.slow

MARKUP = "<b>pösé</b>"
# Model: method, client and settings. Between them they have each sampler, normalisation and stream.
RUNS = {
    "stgat": ("apfl", "north", {"preprocess.normalise": "facing", "train.local_epochs": 10}),
    "freqmixformer": (
        "fedavg",
        None,
        {
            "model.architecture.dct_axis": "time",
            "preprocess.sampling": "freqmixformer",
            "preprocess.stream": "bone",
            "preprocess.normalise": "none",
            "preprocess.persons": 2,
        },
    ),
    "tcn": (
        "fedper",
        "south",
        {
            "train.own_classes": True,
            "preprocess.crops": 3,
            "preprocess.sampling": "stgat",
            "preprocess.stream": "motion",
            "preprocess.normalise": "view",
            "preprocess.persons": 2,
            "preprocess.per_person": True,
        },
    ),
    "rom": ("fedavg", None, {"preprocess.normalise": "centre", "preprocess.flat": True}),
    "linear": ("fedavg", None, {"privacy.epsilon": 8}),
}
each_model = pytest.mark.parametrize("model", MODELS)


class Exported(NamedTuple):
    path: os.PathLike
    predictor: Predictor


@pytest.fixture(scope="module")
def exported(tmp_path_factory):
    """By model. The south has no clips of the third class, and one class's name is markup."""
    folder = tmp_path_factory.mktemp("exported")
    clinic = write_clinic(folder / "clinic", ("drumming", "tree_pose", "frog_pose"))
    rows = (clinic / "clips.csv").read_text().replace(",tree_pose,", f",{MARKUP},").splitlines()
    kept = [row for row in rows if not ("frog_pose" in row and "south" in row)]
    (clinic / "clips.csv").write_text("\n".join(kept), encoding="utf-8")
    found = {}
    for model, (method, client, settings) in RUNS.items():
        settings = {"federation.calibrate": True, "preprocess.frames": 16} | settings
        options = {"dataset": "folder", "data": clinic, "layout": "ntu25", "backend": "reference"}
        run = quick_run(folder / model, method, settings, model=model, rounds=2, **options).path
        path = folder / f"{model}.onnx"
        assert "within" in command("export", run, "--out", path, *(["--client", client] if client else []))
        found[model] = Exported(path, fedgraph.load(run, client))
    return found


def installed(path, remedy):
    if not path.exists():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{path} is missing; run `{remedy}`")
    return path


@pytest.fixture
def without_torch(tmp_path):
    """Runs Python in an environment that has only requirements-predict.txt, and returns what it prints."""
    python = installed(ROOT / ".venv-no-torch" / "bin" / "python", "make test-slow-python")

    def run(*arguments):
        call = [python, "-I", *map(str, arguments)]
        result = subprocess.run(call, cwd=tmp_path, capture_output=True, text=True, timeout=300, check=False)
        assert result.returncode == 0, result.stderr
        return result.stdout

    assert run("-c", "import importlib.util as util; print(util.find_spec('torch'))") == "None\n"
    return run


def raw_clip():
    """With a short gap, a long one, a joint that is never seen, and one that is written as zeros."""
    clip = perform("tree_pose", 50)[None].astype(np.float32)
    clip[:, 5:9, 6] = clip[:, 20:40, 10] = clip[:, :, 15] = clip[:, :2] = np.nan
    clip[:, 30:34, 3] = 0
    return clip


def in_order(predictor, clip):
    probabilities = predictor(clip).probabilities
    return [probabilities.get(name, 0) for name in predictor.classes]


def assert_same_rows(found, expected):
    assert len(found) == len(expected)
    for row, wanted in zip(found, expected, strict=True):
        assert row.pop("probability") == pytest.approx(wanted.pop("probability"), abs=1e-5)
        assert row == wanted


@each_model
def test_the_file_keeps_the_contract(exported, model):
    path, predictor = exported[model]
    file = onnx.load(path)
    onnx.checker.check_model(file, full_check=True)
    assert [(each.domain, each.version) for each in file.opset_import] == [("", 18)]
    assert not file.functions
    assert [
        (value.name, tensor.elem_type, [size.dim_param or size.dim_value for size in tensor.shape.dim])
        for value in (*file.graph.input, *file.graph.output)
        for tensor in [value.type.tensor_type]
    ] == [
        ("clip", onnx.TensorProto.FLOAT, ["persons", "frames", 25, 3]),
        ("probabilities", onnx.TensorProto.FLOAT, [3]),
    ]
    metadata = {entry.key: entry.value for entry in file.metadata_props}
    assert json.loads(metadata["classes"]) == predictor.classes
    assert (metadata["layout"], metadata["model_digest"]) == ("ntu25", predictor.run.summary["model_digest"])
    assert [each.name for each in path.parent.glob(f"*{model}.onnx*")] == [path.name]
    assert not [place for place in (path.parent, ROOT) if os.fsencode(place) in path.read_bytes()]


def test_the_training_bodies_are_rounded_and_a_private_run_s_are_left_out(exported):
    plain, private = (OnnxPredictor(exported[model].path).description for model in ("rom", "linear"))
    assert plain.bodies.lengths == exported["rom"].predictor.description.bodies.rounded().lengths
    assert (private.bodies, private.limits) == (None, None)


@each_model
def test_awkward_clips_get_predict_s_answer_and_empty_ones_none(exported, model):
    path, predictor = exported[model]
    file = OnnxPredictor(path)
    for name, clip in awkward_clips(predictor.layout):
        # In under three frames, a feature of `linear` is only rounding errors, which it scales up.
        if model != "linear" or clip.shape[1] > 2:
            recording = Recording.of_clip(clip, predictor.layout, name)
            (expected,) = predictor.score(recording, [recording.span()]).probabilities
            assert file.probabilities(clip) == pytest.approx(expected, abs=1e-4), name
    for empty in (np.full((2, 9, 25, 3), np.nan), np.zeros((1, 9, 25, 3)), np.ones((1, 0, 25, 3))):
        assert np.isnan(file.probabilities(empty)).all()


def test_a_client_s_file_answers_only_its_own_classes(exported):
    path, predictor = exported["tcn"]
    file = OnnxPredictor(path)
    assert file.probabilities(raw_clip())[predictor.classes.index("frog_pose")] == 0
    assert set(file.predict(raw_clip()).probabilities) == {"drumming", MARKUP}


@each_model
def test_predict_prints_the_same_for_the_file_as_for_the_run(cli, exported, model, real_data, tmp_path):
    path, predictor = exported[model]
    np.save(tmp_path / "gaps.npy", raw_clip())
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).normal(size=(40, 25, 3)))
    np.save(tmp_path / "inverted.npy", raw_clip() * (-1, -1, 1))
    irds = real_data / "irds" / "SkeletonData.zip" / "SkeletonData" / "Simplified" / "101_18_0_1_1_stand.txt"
    client = ["--client", predictor.client] if predictor.client else []
    for options in ([], ["--window", 30, "--fps", 30]):
        arguments = [irds, *sorted(tmp_path.glob("*.npy")), "--json", *client, *options]
        found, expected = (cli("predict", source, *arguments) for source in (path, predictor.run.path))
        assert (found.returncode, expected.returncode) == (0, 0)
        assert_same_rows(json.loads(found.stdout), json.loads(expected.stdout))
        assert ('"known": false' in found.stdout) == predictor.calibrated
        assert "pass --up=-y" in found.stderr or model == "linear"


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--client", "south"], "holds only the model of 'north'. Leave out --client"),
        (["--backend", "fused"], "Leave it out"),
    ],
)
def test_options_that_a_file_cannot_follow_are_refused(cli, exported, options, message):
    result = cli("predict", exported["stgat"].path, "clip.npy", *options)
    assert (result.returncode, message in result.stderr) == (2, True)


def test_the_docs_example_runs_on_onnx_runtime_alone(exported, without_torch, tmp_path):
    (example,) = re.findall(
        r"```python\n(.*?)```", (ROOT / "docs" / "export.md").read_text("utf-8"), re.DOTALL
    )
    np.save(tmp_path / "clip.npy", raw_clip())
    ending = "import sys; assert 'fedgraph' not in sys.modules; print(probabilities.tolist())"
    for path, predictor in exported.values():
        shutil.copy(path, tmp_path / "model.onnx")
        printed = without_torch("-c", example + ending).splitlines()[-1]
        assert json.loads(printed) == pytest.approx(in_order(predictor, raw_clip()), abs=1e-5)


def test_predict_runs_without_torch(cli, exported, without_torch, tmp_path):
    path, predictor = exported["stgat"]
    np.save(tmp_path / "clip.npy", raw_clip())
    # A layout without a root has one worked out.
    layout = {key: value for key, value in get_layout("ntu25").to_dict().items() if key != "root"}
    (tmp_path / "mine.yaml").write_text(json.dumps(layout))
    arguments = [tmp_path / "clip.npy", "--layout", tmp_path / "mine.yaml", "--client", "north", "--json"]
    found = without_torch("-m", "fedgraph", "predict", path, *arguments)
    assert_same_rows(json.loads(found), json.loads(cli("predict", predictor.run.path, *arguments).stdout))

    write_files(tmp_path, openpose_files("take", movement("body25")[:, None]))
    with pytest.raises(AssertionError, match="take is in layout 'body25'"):
        without_torch("-m", "fedgraph", "predict", path, "take")
    with pytest.raises(AssertionError, match="a run's folder needs torch"):
        without_torch("-m", "fedgraph", "predict", predictor.run.path, "clip.npy")


def test_the_web_example(exported, chromium, tmp_path):
    installed(EXAMPLE / "node_modules", "make web-example")
    for path, _ in exported.values():
        shutil.copy(path, tmp_path)
    clip, (_, two_people) = raw_clip(), list(trial_clips(get_layout("ntu25"), 0.5))[-1]
    clips = {"clip": clip[0], "flat": clip[..., :2], "people": two_people}
    clips |= {"few": clip[:, :, :17], "nobody": clip * np.nan, "wide": np.ones((9, 25, 4)), "row": np.ones(9)}
    for name, values in clips.items():
        (tmp_path / f"{name}.json").write_text(json.dumps(values.tolist()).replace("NaN", "null"))
    (tmp_path / "cut.onnx").write_bytes(exported["rom"].path.read_bytes()[:5000])

    good = [*((model, "clip") for model in MODELS), ("tcn", "people"), ("rom", "flat")]
    bad = [
        ({"clip": "few.json"}, "few.json cannot be labelled. A frame has 17 joints, but ntu25 has 25."),
        ({"clip": "nobody.json"}, "no frame with a person"),
        ({"clip": "wide.json"}, "not two or three numbers"),
        ({"clip": "row.json"}, "Its shape is not"),
        ({"clip": "rom.onnx"}, "Choose a JSON array"),
        ({"model": "cut.onnx", "clip": "clip.json"}, "cut.onnx cannot be loaded."),
    ]
    steps = [{"model": f"{model}.onnx", "clip": f"{name}.json"} for model, name in good]
    shown = use_page(chromium, tmp_path, [*steps, *(step for step, _ in bad)])
    for (model, name), page in zip(good, shown, strict=False):
        file = OnnxPredictor(exported[model].path)
        points = np.zeros((*clips[name].shape[:-1], 3))
        points[..., : clips[name].shape[-1]] = clips[name]
        expected = file.probabilities(points.reshape(-1, *points.shape[-3:]))
        assert page["probabilities"] == pytest.approx(
            dict(zip(file.classes, expected, strict=True)), abs=1e-5
        )
        assert (page["label"], page["error"], page["overflow"]) == (file.classes[expected.argmax()], "", 0)
        assert ("not calibrated" in page["about"]) == (not file.calibrated)
    for (_, message), page in zip(bad, shown[len(good) :], strict=True):
        assert message in page["error"]
        assert page["label"] is None


def test_a_run_of_the_first_release_exports(cli, tmp_path):
    stored = unpack(RELEASES[0] / "stored.tar.xz", tmp_path)
    expected = json.loads((stored / "probabilities.json").read_text())["apfl-stgat"]["north"]
    result = cli(
        "export", stored / "runs" / "apfl-stgat", "--client", "north", "--out", tmp_path / "old.onnx"
    )
    assert (result.returncode, "no calibration" in result.stderr) == (0, True)
    found = OnnxPredictor(tmp_path / "old.onnx").predict(stored / PROBE)
    assert (found.probabilities, found.known) == (pytest.approx(expected, abs=1e-5), None)


def test_a_file_that_fails_the_self_check_replaces_nothing(cli, exported, monkeypatch, tmp_path):
    monkeypatch.setattr("fedgraph.export.preprocessing.preprocess.fill_gaps", lambda clip, max_gap: clip)
    (tmp_path / "model.onnx").write_text("earlier")
    result = cli("export", exported["linear"].predictor.run.path, "--out", tmp_path / "model.onnx")
    assert (result.returncode, "For a clip with gaps, it gives" in result.stderr) == (1, True)
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("model.onnx", "earlier")]


def test_a_model_that_needs_the_graph_is_refused_with_the_reason(cli, tmp_path):
    run = quick_run(tmp_path / "run", model="examples.plugins:PoseGCN", backend="reference").path
    result = cli("export", run, "--out", tmp_path / "model.onnx")
    assert result.returncode == 2
    assert re.search(r"PoseGCN .* cannot be exported: .*edge_index.*\n.*plain tensor", result.stderr)
    assert [each.name for each in tmp_path.iterdir()] == ["run"]
