"""Whom extraction follows, and what it says about them."""

import re

import numpy as np
import pytest

from benchmarks import crossing_people
from fedgraph.video.body import Box
from fedgraph.video.extraction import extract_videos
from fedgraph.video.output_folder import OutputFolder, load_frames, save_frames, unfinished
from tests.video.videos import interrupted_at, pictures_of, write_video

pytestmark = [pytest.mark.video, pytest.mark.usefixtures("offline")]

# Where each person's head stays throughout, at a third of the size.
HEADS = {"onlooker": Box(0, 90, 50, 60), "athlete": Box(140, 100, 170, 120), "helper": Box(250, 255, 80, 80)}
REGIONS = {"onlooker": (0, 90, 60, 180), "athlete": (80, 100, 130, 300), "helper": (0.5, 0.4, 0.45, 0.55)}


@pytest.fixture(scope="module")
def crowd(offline, real_data):
    return pictures_of(real_data / "video" / "several_people.mp4", 25, step=4)


@pytest.fixture(scope="module")
def video(crowd, tmp_path_factory):
    return write_video(tmp_path_factory.mktemp("videos") / "crowd.avi", crowd)


def followed(skeleton):
    """Whose head the skeleton has in the frames that a preview would show."""
    noses = [each["points"][0][:2] for each in load_frames(skeleton)[1]["sightings"]["snapshots"]]
    return {name for nose in noses for name, box in HEADS.items() if box.holds(np.array(nose))}


@pytest.mark.parametrize("name", REGIONS)
def test_each_person_can_be_chosen_and_is_kept_after_an_interruption(video, tmp_path, name):
    with interrupted_at(14):
        list(extract_videos([video], tmp_path, REGIONS[name]))
    [extracted] = extract_videos([video], tmp_path, REGIONS[name])
    assert followed(extracted.skeleton) == {name}
    assert extracted.empty.sum() <= 2
    assert not extracted.empty[-1]


def test_everyone_is_listed_with_a_region_that_chooses_them(cli, crowd, tmp_path):
    video, out = write_video(tmp_path / "a.avi", crowd[:2]), tmp_path / "out"
    result = cli("data", "extract", video, "--out", out)
    assert "3 people are in view" in result.stdout
    assert "Several people" in result.stderr
    assert followed(out / "a.npy") == {"athlete"}
    region = re.search(r"Not followed: --region (\S+) \(bottom", result.stdout)[1]
    assert "Several people" not in cli("data", "extract", video, "--out", out, "--region", region).stderr
    assert (followed(out / "a.npy"), followed(out / "a-2.npy")) == ({"athlete"}, {"helper"})

    assert not list(tmp_path.rglob("*.png"))
    again = cli("data", "extract", video, "--out", out, "--preview").stdout
    assert all(text in again for text in ("already done", "3 people are in view", "shows faces"))
    assert list(tmp_path.rglob("*.png")) == [tmp_path / "out-previews" / "a.png"]


def test_a_checkpoint_of_the_first_release_continues_with_its_person(crowd, tmp_path):
    video = write_video(tmp_path / "a.avi", crowd[:4])
    [helper] = extract_videos([video], tmp_path / "helper", REGIONS["helper"])
    save_frames(unfinished(OutputFolder(tmp_path).skeleton_path(video)), list(np.load(helper.skeleton)[:2]))
    [continued] = extract_videos([video], tmp_path)
    assert (followed(continued.skeleton), len(continued.empty)) == ({"helper"}, 4)


def test_a_region_without_a_person_is_an_error_that_lists_those_in_view(cli, crowd, tmp_path):
    arguments = "data", "extract", write_video(tmp_path / "a.avi", crowd[:1]), "--out", tmp_path / "out"
    result = cli(*arguments, "--region", "0,450,120,180")
    assert (result.returncode, result.stderr.count("Not followed: --region")) == (2, 3)
    assert "lies outside" in cli(*arguments, "--region", "400,0,100,100").stderr
    assert "a.npy" in cli(*arguments, "--region", "80,100,130,300").stdout


def test_someone_who_crosses_in_front_leaves_a_gap_and_is_not_followed(real_data, crowd):
    pictures = pictures_of(real_data / "video" / "one_person.mp4", 40)
    crossed = crossing_people.crossed(pictures, crossing_people.cut_out(crowd[0]), 0.9, (400, -80))
    found = crossing_people.verdicts(*map(crossing_people.with_fedgraph, (crossed, pictures)))
    assert found[:5] + found[-5:] == ["right"] * 10
    assert found.count("wrong") <= 2 < found.count("empty")


@pytest.mark.parametrize("region", [None, (0, 0, 1, 1)])
def test_a_newcomer_takes_the_place_of_someone_who_left_only_without_a_region(crowd, tmp_path, region):
    athlete, helper = crowd[0].copy(), crowd[0].copy()
    athlete[:, :65], athlete[250:, 195:], helper[:250], helper[:420, :190] = 110, 110, 110, 110
    video = write_video(tmp_path / "a.avi", [athlete] + [helper] * 4, fps=1)
    [extracted] = extract_videos([video], tmp_path / "out", region)
    assert extracted.empty.tolist() == [False, True, True, *[bool(region)] * 2]
    assert any("was followed from frame 3" in text for text in extracted.warnings) == (region is None)


def test_missing_legs_and_a_sideways_body_are_reported(crowd, tmp_path):
    whole = crowd[0][:420, 60:230]
    for name, picture in {"cut": whole[:250], "turned": np.rot90(whole), "whole": whole}.items():
        write_video(tmp_path / f"{name}.avi", [picture] * 2)
    cut, turned, whole = (" ".join(each.warnings) for each in extract_videos([tmp_path], tmp_path / "out"))
    assert "the left leg (100%), the right leg (100%)" in cut
    assert "sideways, with the head to the left" in turned
    assert not re.search("limbs|sideways|Several", whole)
    assert "write -x in the manifest" in turned
