import json
import re

import numpy as np
import pytest
import torch

import fedgraph
from tests.prediction.clinic import LABELS, perform


def numbered_file(path, numbers):
    """A table whose rows carry these frame numbers."""
    clip = np.resize(perform("drumming", 50), (len(numbers), 75))
    np.savetxt(path, np.column_stack([numbers, clip]), fmt=["%d", *["%.4f"] * 75])
    return path


def test_text_and_json_have_the_same_rows_and_no_frame_gets_two_labels(cli, trained, tmp_path):
    np.save(tmp_path / "long.npy", np.concatenate([perform(name, 50)[:50] for name in LABELS]))
    command = "predict", trained.path, tmp_path / "long.npy", "--window", 40, "--fps", 20
    lines, rows = cli(*command).stdout.splitlines(), json.loads(cli(*command, "--json").stdout)
    assert [(row["start"], row["end"]) for row in rows] == [(0, 40), (20, 60), (40, 80), (60, 100)]
    parts = [[*row["labelled"].values()] for row in rows]
    assert parts == [[0, 30, 0, 1.5], [30, 50, 1.5, 2.5], [50, 70, 2.5, 3.5], [70, 100, 3.5, 5]]
    assert (rows[1]["start_seconds"], rows[1]["end_seconds"]) == (1, 3)
    for line, row, part in zip(lines, rows, parts, strict=True):
        printed = [float(each) for pair in re.findall(r"([\d.]+) to ([\d.]+)", line) for each in pair]
        assert printed == [*part, row["start"], row["end"]]
        assert f"{row['label']} {row['probability']:.1%}" in line


@pytest.mark.parametrize("steps", [[3], [4, 4, 2, 6, 4], [2, 2, 3]])
def test_a_window_counts_the_frames_that_the_file_holds(trained, tmp_path, steps):
    numbers = 100 + np.cumsum([0, *np.resize(steps, 89)])
    windows = fedgraph.load(trained.path).timeline(numbered_file(tmp_path / "a.txt", numbers), 30, 30, fps=30)
    assert [((each.start <= numbers) & (numbers < each.end)).sum() for each in windows] == [30, 30, 30]
    assert [each.end for each in windows[:2]] == [each.start for each in windows[1:]]
    assert windows[1].start_seconds == pytest.approx((numbers[30] - 100) / 30, abs=1e-3)


def test_a_long_gap_in_uneven_numbers_is_an_empty_room(trained, tmp_path):
    half = np.cumsum(np.resize([2, 2, 3], 30))
    file = numbered_file(tmp_path / "a.txt", [*half, *(half + 300)])
    windows = fedgraph.load(trained.path).timeline(file, 30, 30)
    assert [each.prediction is None for each in (windows[0], windows[2], windows[-1])] == [False, True, False]
    assert windows[0].start_seconds is None


def test_a_few_clips_need_no_kernel_and_the_json_names_the_model(cli, trained, clinic, monkeypatch):
    asked, threads = [], []
    monkeypatch.setattr("fedgraph.ops.backend._resolve", lambda name, *_: asked.append(name) or "reference")
    monkeypatch.setattr(torch, "set_num_threads", threads.append)
    command = "predict", trained.path, clinic / "drumming0.npy", "--client", "north", "--json"
    (row,) = json.loads(cli(*command, "--threads", 3, "--fps", 10).stdout)
    assert (set(asked), threads) == ({"reference"}, [3])
    assert (row["model"], row["client"], row["model_digest"]) == (
        "stgat",
        "north",
        trained.summary["model_digest"],
    )
    assert row["seconds"] == len(perform("drumming", 0)) / 10
    cli(*command, "--backend", "fused")
    assert "fused" in asked
