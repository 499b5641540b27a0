import csv
import io
import math

import numpy as np
import pytest
import torch

from fedgraph.runs.predictions import Predictions, calibration_error


def scored(clips, labels, logits, subject):
    own = {"clips": torch.tensor(clips), "labels": torch.tensor(labels), "logits": torch.tensor(logits)}
    return {"predictions": own | {"subjects": [subject] * len(clips)}}


SCORES = {
    "@north": scored([7, 2], [1, 0], [[0.0, math.log(3)], [-math.inf, 0.0]], "+1"),
    "south": scored([4], [0], [[1.0, 0.0]], 'a,"b"\nc'),
}


def test_the_csv_has_a_row_per_clip_and_no_formula():
    text = Predictions.from_scores(SCORES, duplicates=[7]).to_csv(["sit", "=wave"])
    header, *rows = csv.reader(io.StringIO(text))
    assert header[:7] == ["clip", "source", "subject", "client", "label", "prediction", "duplicate"]
    assert header[7:] == ["known", "probability sit", "probability =wave"]
    assert rows[0] == ["2", "", "'+1", "'@north", "sit", "'=wave", "False", "", "0.0", "1.0"]
    assert rows[1][:4] == ["4", "", 'a,"b"\nc', "south"]
    assert (rows[2][6], float(rows[2][9])) == ("True", pytest.approx(0.75))


def test_accuracy_without_duplicates_leaves_those_clips_out():
    assert Predictions.from_scores(SCORES, duplicates=[7]).accuracy_without_duplicates == 0.5
    assert Predictions.from_scores(SCORES, duplicates=[2, 4, 7]).accuracy_without_duplicates is None


def test_the_calibration_error_weighs_each_bin_by_its_clips():
    confidence, correct = np.array([0.9, 0.9, 0.9, 0.5]), np.array([True, True, False, True])
    assert calibration_error(confidence, correct) == pytest.approx(0.75 * (0.9 - 2 / 3) + 0.25 * 0.5)


def test_scores_from_real_sites_have_no_predictions():
    assert Predictions.from_scores({"north": {"confusion": torch.eye(2), "predictions": None}}) is None
