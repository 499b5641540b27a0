import csv
import json

import numpy as np
import pytest

import fedgraph
from fedgraph.runs.saved_run import SavedRun
from tests.prediction.clinic import LABELS, perform
from tests.runs.quick import quick_run

CLIP = perform("drumming", 50)
NOISE = np.random.default_rng(0).normal(size=CLIP.shape)


@pytest.mark.parametrize("client", [None, "north"])
@pytest.mark.parametrize(
    ("clip", "reason"),
    [
        (NOISE, "not shaped"),
        (NOISE.cumsum(axis=0), "not shaped"),
        (CLIP * (-1, -1, 1), "turned"),
        (CLIP[..., [1, 0, 2]] * (1, -1, 1), "turned"),
        (CLIP[:1], "too few frames"),
        (CLIP[:1].repeat(50, axis=0), "no movement"),
    ],
)
def test_what_is_no_moving_upright_body_is_unknown(trained, client, clip, reason):
    prediction = fedgraph.load(trained.path, client)(clip)
    assert prediction.known is False
    assert reason in prediction.unknown_reason


def test_new_people_are_known_in_any_unit_at_half_the_rate_and_without_a_hand(trained):
    predictor = fedgraph.load(trained.path)
    clips = [perform(label, seed) for label in LABELS for seed in range(50, 60)]
    assert sum(predictor(clip).known for clip in clips) >= 19
    partial = CLIP.copy()
    partial[:, [7, 21, 22]] = np.nan
    assert [predictor(clip).known for clip in (CLIP * 1000, CLIP[::2], partial)] == [True] * 3


def test_the_command_says_unknown_in_text_and_json(cli, trained, tmp_path):
    np.save(tmp_path / "frame.npy", CLIP[:1])
    np.save(tmp_path / "clip.npy", CLIP)
    command = "predict", trained.path, tmp_path / "frame.npy", tmp_path / "clip.npy"
    assert ["(unknown: too few frames" in line for line in cli(*command).stdout.splitlines()] == [True, False]
    rows = json.loads(cli(*command, "--json").stdout)
    assert [(row["known"], row["calibrated"]) for row in rows] == [(False, True), (True, True)]


def test_the_run_s_table_holds_what_predict_says(trained):
    rows = list(csv.DictReader((trained.path / "predictions.csv").read_text().splitlines()))
    for row in rows:
        prediction = fedgraph.load(trained.path, row["client"])(row["source"])
        assert float(row[f"probability {prediction.label}"]) == pytest.approx(
            prediction.probability, abs=1e-5
        )
        assert row["known"] == str(prediction.known)
    assert trained.summary["unknown_share"] == np.mean([row["known"] == "False" for row in rows])


def test_the_fit_changes_no_weight_and_sees_no_test_clip(cli, clinic, tmp_path):
    def run(name, data, calibrate):
        options = {"dataset": "folder", "data": data, "layout": "ntu25"}
        return quick_run(tmp_path / name, "ditto", {"federation.calibrate": calibrate}, **options)

    other = tmp_path / "other"
    other.mkdir()
    (other / "clips.csv").write_text((clinic / "clips.csv").read_text())
    for label in LABELS:
        for subject in range(12):
            np.save(other / f"{label}{subject}.npy", perform(label, subject + 100 * (subject < 4)))
    plain, fitted, retested = run("a", clinic, False), run("b", clinic, True), run("c", other, True)
    assert plain.summary["model_digest"] == fitted.summary["model_digest"]
    assert fitted.summary["loss"] != retested.summary["loss"]
    for client in (None, "north"):
        assert SavedRun(fitted.path).calibration(client) == SavedRun(retested.path).calibration(client)

    result = cli("predict", plain.path, clinic / "drumming0.npy", "--json")
    (row,) = json.loads(result.stdout)
    assert (row["known"], row["calibrated"], plain.summary["unknown_share"]) == (None, False, None)
    assert "no calibration" in result.stderr


def test_one_more_round_gives_an_uncalibrated_run_its_fit(clinic, tmp_path):
    run = quick_run(tmp_path, dataset="folder", data=clinic, layout="ntu25", backend="reference").path
    fedgraph.run(out=run, resume=True, rounds=2, settings={"federation.calibrate": True})
    assert fedgraph.load(run)(CLIP[:1]).known is False
