import csv
import json
import shutil
from xml.etree import ElementTree

import numpy as np
import pytest

from tests.data.visits import EPISODES, visit
from tests.deploy.clinics import simulate


@pytest.fixture
def episodes(cli, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("visit.npy", visit(seed=9))
    return lambda *arguments, run=run: cli("episodes", run, "--backend", "reference", *arguments)


def times(entry):
    return np.array([(each["start_seconds"], each["end_seconds"]) for each in entry["episodes"]])


def test_a_new_person_gives_the_same_episodes_at_any_frame_rate(episodes, tmp_path):
    entries = []
    for fps in (15, 30, 60):
        np.save("visit.npy", visit(fps, seed=9))
        entries += json.loads(episodes("visit.npy", "--fps", fps, "--json").stdout)
        assert [each["label"] for each in entries[-1]["episodes"]] == [label for label, _, _ in EPISODES]
        np.testing.assert_allclose(times(entries[-1]), [span for _, *span in EPISODES], atol=0.4)
        np.testing.assert_allclose(times(entries[-1]), times(entries[0]), atol=0.11)
    assert [path.name for path in tmp_path.iterdir()] == ["visit.npy"]


def test_the_files_agree_with_the_json(episodes, tmp_path):
    (entry,) = json.loads(episodes("visit.npy", "--fps", 30, "--json", "--out", "out").stdout)
    expected = [(each["label"], each["start_seconds"], each["end_seconds"]) for each in entry["episodes"]]
    rows = csv.DictReader((tmp_path / "out" / "episodes.csv").read_text().splitlines())
    assert [
        (row["label"], float(row["start_seconds"]), float(row["end_seconds"])) for row in rows
    ] == expected
    assert "visit.npy,arm,2," in (tmp_path / "out" / "totals.csv").read_text()

    elan = ElementTree.parse("out/visit.eaf")
    slots = {slot.get("TIME_SLOT_ID"): int(slot.get("TIME_VALUE")) / 1000 for slot in elan.iter("TIME_SLOT")}
    annotations = [
        (each[0].text, slots[each.get("TIME_SLOT_REF1")], slots[each.get("TIME_SLOT_REF2")])
        for each in elan.iter("ALIGNABLE_ANNOTATION")
    ]
    assert annotations == expected
    assert (tmp_path / "out" / "episodes.html").read_text().count('class="bar"') == len(expected)


def test_corrections_saved_in_elan_are_never_overwritten(episodes):
    assert [episodes("visit.npy", "--out", "out").returncode for _ in range(2)] == [0, 0]
    ElementTree.parse("out/visit.eaf").write("out/visit.eaf")
    assert "its changes would be lost" in episodes("visit.npy", "--out", "out").stderr


def test_without_a_rate_there_are_frames_and_a_caution(episodes, tmp_path):
    result = episodes("visit.npy", "--json", "--out", "out")
    assert json.loads(result.stdout)[0]["episodes"][0]["start_seconds"] is None
    for text in (result.stderr, (tmp_path / "out" / "episodes.html").read_text()):
        assert "The frame rate of visit.npy is not known" in text


def test_names_stay_text_and_apart_and_a_bad_file_loses_no_other(episodes, tmp_path):
    for folder in ("=may", "<b>june"):
        (tmp_path / folder).mkdir()
        shutil.copy("visit.npy", folder)
    result = episodes("=may/visit.npy", "absent.npy", "<b>june/visit.npy")
    assert (result.returncode, "absent.npy" in result.stderr) == (2, True)
    out = tmp_path / "episodes"
    assert sorted(path.name for path in out.glob("*.eaf")) == ["<b>june-visit.eaf", "=may-visit.eaf"]
    assert "\n'=may/visit.npy," in (out / "episodes.csv").read_text()
    page = (out / "episodes.html").read_text()
    assert ("<b>" in page, "&lt;b&gt;june" in page, "absent.npy" in page) == (False, True, True)


def test_the_truth_scores_and_gives_the_rate(episodes, visits):
    result = episodes(visits / "north" / "2.npy", visits / "south" / "5.npy", "--truth", visits / "clips.csv")
    assert "All 2 recordings. Segment F1 is 1.00: 8 of the 8 episodes" in result.stdout
    assert "frame rate" not in result.stderr
    assert "has no row for visit.npy" in episodes("visit.npy", "--truth", visits).stderr


def test_noise_is_unknown_and_no_episode(episodes):
    poses = visit(seed=9)
    poses[390:] = np.random.default_rng(0).normal(3, 0.5, poses[390:].shape)
    np.save("visit.npy", poses)
    (entry,) = json.loads(episodes("visit.npy", "--fps", 30, "--json").stdout)
    assert [each["label"] for each in entry["episodes"]] == ["arm", "leg"]
    (unknown,) = entry["unknown"]
    assert (unknown["start_seconds"], unknown["end_seconds"]) == pytest.approx((13, 24), abs=0.6)


def test_a_model_of_cut_clips_comes_with_a_caution(episodes, visits, tmp_path):
    run = simulate(visits, tmp_path / "cut", "fedavg", rounds=1).path
    result = episodes("visit.npy", "--json", run=run)
    assert (result.returncode, "--set data.background=true" in result.stderr) == (0, True)


def test_a_table_of_own_labels_is_never_overwritten(episodes, tmp_path):
    assert episodes("visit.npy", "--out", "out").returncode == 0
    assert (
        "holds your own labels" in episodes("visit.npy", "--out", "out", "--truth", "out/episodes.csv").stderr
    )
    (tmp_path / "episodes.csv").write_text(own := "path,label,subject,start,end\nvisit.npy,arm,1,0,30\n")
    assert episodes("visit.npy", "--out", ".").returncode == 2
    assert (tmp_path / "episodes.csv").read_text() == own


def test_a_spreadsheet_is_told_of_utf_8(episodes, tmp_path):
    shutil.copy("visit.npy", "März.npy")
    assert [episodes("März.npy", "--out", "out").returncode for _ in range(2)] == [0, 0]
    for name in ("episodes.csv", "totals.csv"):
        assert (tmp_path / "out" / name).read_bytes().startswith(b"\xef\xbb\xbfpath,")


def test_the_page_tells_of_missing_legs_and_a_second_person(episodes, tmp_path):
    poses = visit(seed=9)
    np.save("two.npy", np.stack([poses, poses + np.array([2, 0, 0])]))
    poses[:, 13:] = np.nan
    np.save("visit.npy", poses)
    result = episodes("visit.npy", "two.npy", "--out", "out")
    for text in (result.stderr.replace(".npy", ""), (tmp_path / "out" / "episodes.html").read_text()):
        assert "visit lacks the left leg and the right leg in most frames" in text
        assert "two has 2 people in it" in text
        assert ("two lacks" in text, "visit has" in text) == (False, False)
