"""The parts of extraction that need no MediaPipe."""

from importlib import metadata
from pathlib import Path

import numpy as np
import pytest

from fedgraph.data.datasets.folder.manifest import read_manifest
from fedgraph.errors import InputError
from fedgraph.text import decode_text
from fedgraph.video.extraction import Extracted
from fedgraph.video.output_folder import OutputFolder
from tests.data.stores import write_files


def test_a_video_is_known_by_its_content_and_overwrites_nothing(tmp_path):
    videos = {"anna/squat.mp4": b"1", "ben/Squat.mov": b"2", "moved/other.mp4": b"1", "mine.mp4": b"3"}
    write_files(tmp_path, videos | {"out/mine.npy": b""})
    names = [OutputFolder(tmp_path / "out").skeleton_path(tmp_path / video).name for video in videos]
    assert names == ["squat.npy", "Squat-2.npy", "squat.npy", "mine-2.npy"]


def test_rows_are_added_to_a_manifest_that_a_spreadsheet_has_saved(tmp_path):
    manifest = tmp_path / "clips.csv"
    manifest.write_bytes("Subject;Path;Label\r\n007;.\\a.npy;Hüfte\r\n".encode("cp1252"))
    for name in ("a.npy", "=b;c.npy"):
        OutputFolder(tmp_path).list_in_manifest(tmp_path / name)
    text = decode_text(manifest.read_bytes(), manifest)
    assert text.endswith('\n;"./=b;c.npy";\n')
    entries = read_manifest(
        text.replace(';"./=b;c.npy";', '8;"./=b;c.npy";x').encode(), manifest.name
    ).entries
    assert [(entry.subject, entry.label) for entry in entries] == [("007", "Hüfte"), ("8", "x")]


def test_a_damaged_index_is_named(tmp_path):
    with pytest.raises(InputError, match=r"\.extracted\.json is not readable"):
        OutputFolder(write_files(tmp_path, {".extracted.json": b"{"}))


def test_frames_with_no_person_are_listed():
    extracted = Extracted(Path("a.mp4"), Path("a.npy"), np.array([1, 0, 1, 1, 1], bool), was_finished=False)
    assert extracted.describe() == "a.mp4 -> a.npy: 5 frames, 4 with no person (0, 2-4)"


def test_any_other_mediapipe_is_refused_before_anything_is_written(cli, tmp_path, monkeypatch):
    monkeypatch.setattr(metadata, "version", lambda name: "1.5.0")
    result = cli("data", "extract", write_files(tmp_path, {"a.mp4": b""}), "--out", tmp_path / "out")
    assert (result.returncode, (tmp_path / "out").exists()) == (2, False)
    assert "needs mediapipe 0.10.21, and this environment has 1.5.0" in result.stderr
    assert "make video" in result.stderr


@pytest.mark.parametrize("region", ["", "1,2,3", "1,2,0,4", "1,2,nan,4", "left"])
def test_a_region_that_is_no_box_is_refused(cli, tmp_path, region):
    result = cli("data", "extract", tmp_path, "--out", tmp_path / "out", "--region", region)
    assert (result.returncode, "Write X,Y,W,H" in result.stderr) == (2, True)
