"""The person who performs comes first, and the user can choose another."""

from itertools import permutations

import numpy as np
import pytest

from fedgraph.data import read_recording
from fedgraph.data.body.ranking import rank_people
from fedgraph.data.tracking import Track
from fedgraph.errors import InputError
from tests.data.bodies import in_pixels
from tests.data.recordings import assert_same, kinds, openpose_files, read


def track(frames=100, walk=0, **options):
    poses = in_pixels("body25", frames, **options) + np.linspace(0, walk, frames)[:, None, None] * (1, 0, 0)
    return Track(np.arange(frames), poses + np.random.default_rng(0).normal(0, 1.5, poses.shape))


@pytest.mark.parametrize(
    ("performer", "other"),
    [
        (track(70, scale=180), track(swing=0)),
        (track(), track(scale=90)),
        (track(), track(25, walk=900)),
        (track(swing=0), track(9)),
        (track(swing=0), track(swing=0, scale=120)),
        (track(), track(90)),
    ],
    ids=["a still adult", "far away", "passing", "brief", "both still", "alike"],
)
def test_the_performer_outranks(performer, other):
    assert rank_people([other, performer])[0] is rank_people([performer, other])[0] is performer


def test_bystanders_come_last_in_any_order_and_person_chooses_one(tmp_path):
    people = [in_pixels("body25"), *(in_pixels("body25", scale=s, centre=9 * s, swing=0) for s in (130, 90))]
    people[2] += (-700, 0, 0)
    for order in permutations(people):
        recording, clip = read(tmp_path, openpose_files("c", np.stack(order, axis=1)))
        assert_same(clip, np.stack(people))
        assert kinds(recording) == ["dropped_tracks"]
    chosen = read_recording(tmp_path / "c", person=3)
    assert not chosen.notices
    assert_same(chosen.coordinates, people[2][None])
    with pytest.raises(InputError, match=r"3 track\(s\), so there is no person 4"):
        read_recording(tmp_path / "c", person=4)
