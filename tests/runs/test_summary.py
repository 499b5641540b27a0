"""The summary's metrics, recomputed from `predictions.csv` as a user would."""

import csv
import json
import shutil

import numpy as np
import pytest
from sklearn import metrics

import fedgraph
from fedgraph.cli.results import print_result
from tests.report.clinic import LABELS, SITES, SUBJECTS, clinic_run

NEW_KEYS = ("macro_f1", "auc", "by_class", "duplicates_across_split", "accuracy_without_duplicates")


@pytest.fixture(scope="module")
def result(tmp_path_factory):
    return clinic_run(tmp_path_factory.mktemp("clinic"), "fedavg", rounds=1, settings={"report": False})


@pytest.fixture(scope="module")
def columns(result):
    with (result.path / "predictions.csv").open(encoding="utf-8", newline="") as file:
        return {name: np.array(cells) for name, *cells in zip(*csv.reader(file), strict=True)}


def test_each_row_names_its_clip_as_the_manifest_does(columns):
    numbers = [int(source.removesuffix(".npy").rpartition("-")[2]) for source in columns["source"]]
    assert len(set(numbers)) == 8
    assert columns["label"].tolist() == [LABELS[at % 2] for at in numbers]
    assert columns["subject"].tolist() == [SUBJECTS[at // 4] for at in numbers]
    assert columns["client"].tolist() == [SITES[at // 4 % 2] for at in numbers]
    assert columns["duplicate"].tolist() == [str(at % 4 == 0) for at in numbers]


def test_the_csv_gives_the_summarys_metrics(result, columns):
    summary, labels, predicted = result.summary, columns["label"], columns["prediction"]
    assert summary["accuracy"]["weighted"] == pytest.approx(np.mean(labels == predicted))
    assert summary["macro_f1"] == pytest.approx(metrics.f1_score(labels, predicted, average="macro"))
    for row in summary["by_class"]:
        own, probabilities = labels == row["name"], columns[f"probability {row['name']}"].astype(float)
        assert (row["clips"], row["recall"]) == (4, np.mean(predicted[own] == row["name"]))
        assert row["auc"] == summary["auc"] == pytest.approx(metrics.roc_auc_score(own, probabilities))
    for row in summary["clients"]:
        own = columns["client"] == row["name"]
        assert row["macro_f1"] == pytest.approx(
            metrics.f1_score(labels[own], predicted[own], average="macro")
        )
    assert summary["duplicates_across_split"] == 2
    others = columns["duplicate"] == "False"
    assert summary["accuracy_without_duplicates"] == np.mean((labels == predicted)[others])


def test_the_terminal_shows_them(result, capsys):
    print_result(result)
    shown = capsys.readouterr().out
    assert f"macro-F1 is {result.summary['macro_f1']:.1%} and AUC is {result.summary['auc']:.1%}" in shown
    assert shown.count("exact copy of 2 held-out clips") == 1
    assert LABELS[1] in shown


def test_a_finished_run_whose_summary_lacks_them_still_prints(result, tmp_path, capsys):
    run = shutil.copytree(result.path, tmp_path / "run")
    older = {key: value for key, value in result.summary.items() if key not in NEW_KEYS}
    (run / "summary.json").write_text(json.dumps(older))
    print_result(fedgraph.run(out=run, resume=True))
    shown = capsys.readouterr().out
    assert ("Worst client" in shown, "F1" in shown) == (True, False)
