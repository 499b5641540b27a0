"""Frame rates, from a video's times to a recording. They need no MediaPipe."""

import zipfile

import numpy as np
import pytest

from fedgraph.data import read_recording
from fedgraph.errors import InputError
from fedgraph.video.output_folder import save_frames
from fedgraph.video.timing import Timing
from tests.data.recordings import person

DESCRIPTION = {"fps": 29.97, "width": 1080, "height": 1920}


def clock_poses(times):
    """Poses whose every coordinate is the time at which they were seen."""
    return np.broadcast_to(np.float32(times)[:, None, None], (len(times), 33, 3))


@pytest.mark.parametrize(
    ("times", "stated", "fps"),
    [
        (np.round(5 + np.arange(300) / 29.97, 3), 29.97, 29.97),
        (np.arange(300) / 25, 90_000, 25),
        (np.arange(300) / 25, None, 25),
        (np.r_[np.arange(298) / 25, 0, 0], 50, 25),
        (np.zeros(300), 30, 30),
        (np.zeros(1), None, None),
    ],
)
def test_an_even_rate_is_found_and_its_frames_are_kept(times, stated, fps):
    timing, poses = Timing.measure(times, stated), clock_poses(times)
    assert timing.fps == pytest.approx(fps)
    assert timing.evenly_spaced(poses, "a.mp4") is poses


def test_poses_at_a_varying_rate_are_moved_to_their_times():
    times = np.r_[np.arange(120) / 60, 2 + np.arange(31) / 15]
    timing = Timing.measure(times, 60)
    spaced = timing.evenly_spaced(clock_poses(times), "a.mp4")
    assert (timing.fps, len(spaced)) == (37.5, len(times))
    np.testing.assert_allclose(spaced[:, 0, 0], np.arange(len(times)) / 37.5, atol=1e-5)


def test_a_pause_is_a_gap_and_does_not_lower_the_rate():
    times = np.r_[np.arange(30), 300 + np.arange(30)] / 30
    timing = Timing.measure(times, 30)
    seen = ~np.isnan(timing.evenly_spaced(clock_poses(times), "a.mp4")[:, 0, 0])
    assert timing.fps == 30
    assert np.flatnonzero(seen).tolist() == [*range(30), *range(300, 330)]


def test_the_rate_and_size_travel_in_a_file_that_numpy_still_reads(tmp_path):
    joints = np.float32(person("mediapipe33"))
    save_frames(tmp_path / "a.npy", list(joints), DESCRIPTION)
    np.testing.assert_array_equal(np.load(tmp_path / "a.npy"), joints)
    with zipfile.ZipFile(tmp_path / "sent.zip", "w") as archive:
        archive.write(tmp_path / "a.npy", "renamed.npy")
    recording = read_recording(tmp_path / "sent.zip" / "renamed.npy")
    assert (recording.fps, recording.size) == (29.97, (1080, 1920))
    assert read_recording(tmp_path / "a.npy", fps=240).fps == 240


@pytest.mark.parametrize(("changes", "lost_bytes"), [({"fps": "fast"}, 0), ({"width": 0}, 0), ({}, 5)])
def test_a_damaged_description_is_refused(tmp_path, changes, lost_bytes):
    path = tmp_path / "a.npy"
    save_frames(path, list(person("mediapipe33")), DESCRIPTION | changes)
    path.write_bytes(path.read_bytes()[: -lost_bytes or None])
    with pytest.raises(InputError, match=r"a\.npy has a damaged record"):
        read_recording(path)
