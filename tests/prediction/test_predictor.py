import errno
import json
import shutil

import numpy as np
import pytest

import fedgraph
from benchmarks.ntu_files import clip_name
from fedgraph.errors import InputError
from fedgraph.skeleton import get_layout
from tests.data.datasets.mmasd.trees import original
from tests.data.datasets.ntu.copies import make_clips, write_folder
from tests.data.recordings import kinect_rows, movement, openpose_files, table
from tests.data.stores import write_files, zipped
from tests.prediction.clinic import LABELS, SITES, perform, write_clinic
from tests.runs.quick import quick_run


def scored_loss(run, client):
    last = json.loads((run.path / "metrics.jsonl").read_text().splitlines()[-1])
    return last["test"]["clients"][client]["loss"]


def loss(predictor, labelled):
    """The cross-entropy before calibration."""
    fit, losses = predictor.run.calibration(predictor.client), []
    for clip, label in labelled:
        raw = {
            name: p ** (fit.temperature if fit else 1) for name, p in predictor(clip).probabilities.items()
        }
        losses.append(-np.log(raw[label] / sum(raw.values())))
    return np.mean(losses)


def test_each_client_s_predictions_are_those_that_the_run_scored(trained, clinic):
    for first, site in enumerate(SITES):
        clips = [(clinic / f"{label}{n}.npy", label) for label in LABELS for n in (first, first + 2)]
        own, general = (loss(fedgraph.load(trained.path, client), clips) for client in (site, None))
        assert own == pytest.approx(scored_loss(trained, site), rel=1e-3, abs=1e-6)
        assert own != general


def test_an_mmasd_clip_is_tracked_and_corrected_as_in_training(tmp_path):
    (tmp_path / "download.zip").write_bytes(zipped(original()))
    run = quick_run(tmp_path / "run", dataset="mmasd", data=tmp_path / "download.zip", model="stgat")
    yoga = {"frog_pose": "fg", "tree_pose": "tr", "twist_pose": "tw"}
    folder = tmp_path / "download.zip"
    clips = [(folder / f"{name}_{short}" / f"{short}_20583_D1_000_y", name) for name, short in yoga.items()]
    assert loss(fedgraph.load(run.path, "yoga"), clips) == pytest.approx(scored_loss(run, "yoga"), rel=1e-4)


def test_arrays_and_files_of_any_format_agree_and_the_run_needs_no_data(trained, tmp_path):
    clip = perform("tree_pose", 99)
    (tmp_path / "clip.txt").write_text(table(kinect_rows(clip * 1000), ";", ","))
    predictor = fedgraph.load(shutil.copytree(trained.path, tmp_path / "moved"), client="north")
    prediction = predictor(clip)
    assert prediction.label == "tree_pose"
    assert sum(prediction.probabilities.values()) == pytest.approx(1)
    assert predictor(tmp_path / "clip.txt").probabilities == pytest.approx(prediction.probabilities, abs=1e-4)


def test_under_an_ntu_run_an_array_keeps_its_gaps_as_a_file_does(tmp_path):
    clips = make_clips([clip_name(1, 1, performer, 1, action) for performer in (1, 3) for action in (1, 60)])
    options = {"dataset": "ntu60", "data": write_folder(tmp_path / "ntu", clips), "model": "linear"}
    predictor, clip = fedgraph.load(quick_run(tmp_path / "run", **options).path), perform("drumming", 0)
    clip[10:15] = np.nan
    np.save(tmp_path / "clip.npy", clip)
    assert predictor(clip) == predictor(tmp_path / "clip.npy") == predictor(np.delete(clip, range(10, 15), 0))


def test_a_timeline_follows_the_activities_and_marks_an_empty_room(trained):
    parts = [perform("drumming", 50)[:48], np.full((48, 25, 3), np.nan), perform("tree_pose", 50)[:50]]
    windows = fedgraph.load(trained.path).timeline(np.concatenate(parts), window=48, stride=48)
    assert [(each.start, each.end, each.prediction and each.prediction.label) for each in windows] == [
        (0, 48, "drumming"),
        (48, 96, None),
        (96, 144, "tree_pose"),
        (98, 146, "tree_pose"),
    ]


def test_a_clip_of_the_wrong_layout_is_refused_by_name(trained, tmp_path):
    predictor = fedgraph.load(trained.path)
    with pytest.raises(InputError, match=r"17 joints, as in coco17 or h36m17, but the layout is 'ntu25'"):
        predictor(movement("coco17"))
    write_files(tmp_path, openpose_files("take", movement("body25")[:, None]))
    with pytest.raises(InputError, match=r"take is in layout 'body25' .* trained on 'ntu25'"):
        predictor(tmp_path / "take")


@pytest.mark.parametrize("model", ["stgat", "freqmixformer"])
def test_joints_and_bones_are_enough_and_the_run_outlives_their_file(tmp_path, model):
    names = ["pelvis", "head", "left_wrist", "right_wrist", "left_knee"]
    joints = get_layout("ntu25").indices(names)
    layout = tmp_path / "five.yaml"
    layout.write_text(f"joints: {names}\nbones: [[0, 1], [1, 2], [1, 3], [0, 4]]")
    data = write_clinic(tmp_path / "data", joints=joints)
    predictor_path = quick_run(tmp_path / "run", dataset="folder", data=data, layout=layout, model=model).path
    layout.unlink()
    shutil.rmtree(data)
    predictor, clip = fedgraph.load(predictor_path), perform("drumming", 0)
    assert predictor(clip, layout="ntu25") == predictor(clip[:, joints])


def test_the_command_gives_json_and_carries_on_past_a_bad_clip(cli, trained, clinic):
    clips = [clinic / "drumming0.npy", clinic / "gone.npy", clinic / "tree_pose0.npy"]
    result = cli("predict", trained.path, *clips, "--client", "north", "--json")
    rows = json.loads(result.stdout)
    assert [(row["path"], row["label"]) for row in rows] == [
        (str(clips[0]), LABELS[0]),
        (str(clips[2]), LABELS[1]),
    ]
    assert rows[0]["probability"] == fedgraph.load(trained.path, "north")(clips[0]).probability
    assert (result.returncode, "no recording at" in result.stderr) == (2, True)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--client", "nort"], "Did you mean 'north'"),
        (["--stride", 3], "Add --window"),
        (["--backend", "fuse"], "Did you mean 'fused'"),
    ],
)
def test_wrong_options_exit_with_the_remedy(cli, trained, clinic, options, message):
    result = cli("predict", trained.path, clinic / "drumming0.npy", *options)
    assert (result.returncode, message in result.stderr) == (2, True)


def test_arrays_that_the_sites_ordered_differently_need_their_layout_named(tmp_path):
    names = ["pelvis", "head", "left_wrist", "right_wrist", "left_knee"]
    data = write_clinic(tmp_path / "data", joints=get_layout("ntu25").indices(names))
    bones = [["pelvis", name] for name in names[1:]]
    for site, order in zip(SITES, (names, names[::-1]), strict=True):
        (data / f"{site}.yaml").write_text(f"joints: {order}\nbones: {bones}")
    header, *rows = (data / "clips.csv").read_text().splitlines()
    rows = [f"{row},{row.split(',')[3]}.yaml" for row in rows]
    (data / "clips.csv").write_text("\n".join([f"{header},layout", *rows]))
    predictor = fedgraph.load(quick_run(tmp_path / "run", dataset="folder", data=data).path)
    with pytest.raises(InputError, match="could be north or south"):
        predictor(data / "drumming1.npy")
    assert predictor(data / "drumming1.npy", layout=data / "south.yaml").label in LABELS


@pytest.mark.parametrize(
    ("factors", "warning", "remedy"),
    [((-1, -1, 1), "pass --up=-y", ["--up=-y"]), (1000, "pass --length-unit mm", ["--length-unit", "mm"])],
)
def test_a_clip_unlike_the_runs_is_named_with_a_remedy_that_works(
    cli, trained, tmp_path, factors, warning, remedy
):
    np.save(tmp_path / "usual.npy", perform("drumming", 50))
    np.save(tmp_path / "odd.npy", perform("drumming", 50) * factors)
    usual, odd, mended = (
        cli("predict", trained.path, tmp_path / name, "--json", *options)
        for name, options in (("usual.npy", []), ("odd.npy", []), ("odd.npy", remedy))
    )
    assert [result.stderr.count("Warning") for result in (usual, odd, mended)] == [0, 1, 0]
    assert warning in odd.stderr
    assert json.loads(mended.stdout)[0]["probability"] == pytest.approx(
        json.loads(usual.stdout)[0]["probability"], abs=1e-4
    )


def test_a_clip_of_other_proportions_is_named(trained, caplog):
    fedgraph.load(trained.path)(perform("tree_pose", 50) * (2.5, 1, 1))
    assert "The clip has shoulders that measure" in caplog.text


@pytest.mark.parametrize(
    ("edit", "fault"),
    [
        (lambda text: text.replace("facing", "none"), "has been edited:\n  preprocess.normalise: was facing"),
        (lambda text: "", "is empty"),
        (lambda text: text + "[", "cannot be read"),
    ],
)
def test_an_edited_config_is_named_and_changes_no_prediction(trained, tmp_path, caplog, edit, fault):
    clip = perform("drumming", 50)
    expected = fedgraph.load(trained.path)(clip)
    assert "config.yaml" not in caplog.text
    file = shutil.copytree(trained.path, tmp_path / "run") / "config.yaml"
    file.write_text(edit(file.read_text()))
    assert fedgraph.load(file.parent)(clip) == expected
    assert f"{file} {fault}" in caplog.text


@pytest.mark.parametrize(("code", "remedy"), [(errno.ENOSPC, "Make room"), (errno.EROFS, "copy")])
def test_a_full_or_read_only_disk_gets_a_message(cli, trained, clinic, monkeypatch, code, remedy):
    def fail(*_, **__):
        raise OSError(code, "The disk refuses", "some/file")

    monkeypatch.setattr("fedgraph.report.page.write_report", fail)
    monkeypatch.setattr("fedgraph.prediction.load", fail)
    for arguments in (["report", trained.path], ["predict", trained.path, clinic / "drumming0.npy"]):
        result = cli(*arguments)
        assert result.returncode != 0
        assert "some/file" in result.stderr
        assert remedy in result.stderr


def test_crops_are_averaged_in_scoring_and_in_prediction_alike(clinic, tmp_path):
    options = {"dataset": "folder", "data": clinic, "layout": "ntu25", "model": "tcn"}
    one, three = (quick_run(tmp_path / str(n), settings={"preprocess.crops": n}, **options) for n in (1, 3))
    clips = [(clinic / f"{label}{n}.npy", label) for label in LABELS for n in (0, 2)]
    assert loss(fedgraph.load(three.path), clips) == pytest.approx(scored_loss(three, "north"), rel=1e-4)
    assert scored_loss(one, "north") != pytest.approx(scored_loss(three, "north"), rel=1e-4)
