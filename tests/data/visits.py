"""Uncut recordings of someone who raises an arm or a leg now and then, at any frame rate."""

import numpy as np

from fedgraph.skeleton import get_layout
from tests.data.bodies import person

LAYOUT, SECONDS = "coco17", 24
#: The label, start and end of each episode, in seconds.
EPISODES = [("arm", 2, 5), ("leg", 8, 11), ("arm", 14, 18), ("leg", 20, 22)]
_LIMBS = {
    "arm": ("right_shoulder", "right_elbow", "right_wrist"),
    "leg": ("left_hip", "left_knee", "left_ankle"),
}


def visit(fps=30, seed=0):
    """(frames, joints, 3). The same seed gives the same movement at every rate."""
    rng, times = np.random.default_rng(seed), np.arange(SECONDS * fps) / fps
    pose = person(LAYOUT, 1)[0] * (-1, -1, 1) * rng.uniform(0.9, 1.1)
    poses = np.tile(pose, (len(times), 1, 1))
    for label, (root, *joints) in (
        (label, get_layout(LAYOUT).indices(names)) for label, names in _LIMBS.items()
    ):
        spans = [(start, end) for name, start, end in EPISODES if name == label]
        angle = 1.5 * sum(
            np.clip(np.minimum(times - start, end - times) * 3 + 0.5, 0, 1) for start, end in spans
        )
        limb = (pose[joints] - pose[root])[:, :2] @ (1, 1j) * np.exp(1j * angle[:, None])
        poses[:, joints, :2] = pose[root, :2] + np.stack([limb.real, limb.imag], axis=-1)
    sway = np.sin(rng.uniform(1, 6, pose.shape) * times[:, None, None] + rng.uniform(0, 6, pose.shape))
    return np.float32(poses + 3 + 0.01 * sway)


def write_visits(folder, sites=("north", "south")):
    """A folder for each site with three subjects, of whom the last is the test, and a manifest of all."""
    header, pooled = "path,label,subject,split,start,end,fps", []
    for number, site in enumerate(sites):
        (folder / site).mkdir(parents=True)
        rows = []
        for subject, (fps, split) in enumerate([(15, "train"), (30, "train"), (30, "test")], 3 * number):
            np.save(folder / site / f"{subject}.npy", visit(fps, subject))
            rows += [
                f"{subject}.npy,{label},{subject},{split},{start}s,{end}s,{fps}"
                for label, start, end in EPISODES
            ]
        (folder / site / "clips.csv").write_text("\n".join([header, *rows]))
        pooled += [f"{site}/{row},{site}" for row in rows]
    (folder / "clips.csv").write_text("\n".join([f"{header},site", *pooled]))
    return folder
