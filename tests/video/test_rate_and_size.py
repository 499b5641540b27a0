from contextlib import closing

import numpy as np
import pytest

from fedgraph.data import read_recording
from fedgraph.video.decoding import Video
from fedgraph.video.extraction import extract_videos
from fedgraph.video.output_folder import OutputFolder, save_frames
from tests.data.recordings import person
from tests.video.videos import pictures_of, tag_as_turned, vary_rate, write_video

pytestmark = [pytest.mark.video, pytest.mark.usefixtures("offline")]

BLACK = np.zeros((48, 64, 3), np.uint8)


def test_a_video_with_a_rotation_tag_is_upright_and_keeps_its_rate_and_size(real_data, tmp_path):
    upright = pictures_of(real_data / "video" / "one_person.mp4", 2)
    tag_as_turned(video := write_video(tmp_path / "phone.mp4", list(map(np.rot90, upright)), fps=25))
    [extracted] = extract_videos([video], tmp_path / "out")
    recording = read_recording(extracted.skeleton)
    assert (recording.fps, recording.size, list(recording.notices)) == (25, (360, 640), [])
    assert (recording.coordinates[0, :, 0, 1] < -0.4).all()  # the nose is above the hips


def test_the_times_of_a_varying_rate_are_read(tmp_path):
    vary_rate(path := write_video(tmp_path / "a.mp4", [BLACK] * 20, fps=20))
    with closing(Video(path)) as video:
        times = video.timing().times
    np.testing.assert_allclose(np.diff(times), [0.025] * 10 + [0.075] * 9)


@pytest.mark.parametrize(("is_varying", "fps"), [(False, 20), (True, None)])
def test_a_skeleton_of_the_first_release_keeps_its_frames_and_gains_an_even_rate(tmp_path, is_varying, fps):
    video, joints = (
        write_video(tmp_path / "a.mp4", [BLACK] * 20, fps=20),
        person("mediapipe33")[:1].repeat(20, 0),
    )
    if is_varying:
        vary_rate(video)
    save_frames(OutputFolder(tmp_path).skeleton_path(video), list(joints))
    [extracted] = extract_videos([video], tmp_path, preview=True)
    assert (extracted.was_finished, read_recording(extracted.skeleton).fps) == (True, fps)
    assert "has no preview" in extracted.warnings[0]
    np.testing.assert_array_equal(np.load(extracted.skeleton), joints)
