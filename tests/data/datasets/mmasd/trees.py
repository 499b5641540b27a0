"""Generated trees in the shapes of MMASD's releases, as {path: content}."""

import io

import numpy as np

from fedgraph.data.datasets.mmasd.classes import PREFIXES
from fedgraph.skeleton import get_layout

ROMP = get_layout("romp71")


def npz(**arrays):
    content = io.BytesIO()
    np.savez(content, **arrays)
    return content.getvalue()


def person(x, seed=0, depth_factor=1.0):
    """A random pose in pixels, with limbs of equal length once z is multiplied by `depth_factor`."""
    steps = np.random.default_rng(seed).normal(size=(71, 3))
    steps *= 25 / np.linalg.norm(steps, axis=1, keepdims=True)
    pose = np.zeros((71, 3))
    for joint in range(1, 24):
        pose[joint] = pose[ROMP.parents[joint]] + steps[joint]
    pose[24:] = steps[24:]
    return (pose / (1, 1, depth_factor) + (x, 200, 370)).astype(np.float32)


def clip_files(folder, frames=4, joints=71, channels=3):
    """A person at x = 100 throughout, one at 400 from the second frame, and one at 700 in the last."""
    people = np.stack([person(100, 1, 0.3), person(400, 2, 0.6), person(700, 3)])[:, :joints, :channels]
    files = {}
    for frame in range(frames):
        seen = people[: 1 + (frame > 0) + (frame == frames - 1)]
        files[f"{folder}/{frame:08}.npz"] = npz(coordinates=np.roll(seen, frame, axis=0))
    return files


def original(children=(20583, 20584), **shape):
    files = {}
    for prefix, (name, _) in PREFIXES.items():
        for child in children:
            files |= clip_files(f"{name}_{prefix}/{prefix}_{child}_D1_000_y", **shape)
    return files


def plus_track(folder, seed=0, frames=12):
    """The pelvis's x is the frame's number, in metres."""
    pose = (person(0, seed) - person(0, seed)[0]) / 100
    return {
        f"{folder}/frame_{n}.npz": npz(verts=np.zeros((1, 9, 3)), joints=(pose + np.float32([n, 0, 0]))[None])
        for n in range(frames)
    }


def plus_csv(rows, case=str.lower, indexed=False):
    header = [case(f"{joint}_{axis}") for joint in get_layout("mmasd25").joints for axis in "xyz"]
    lines = [[*header, "Action_Label", "ASD_Label"]]
    lines += [["" if np.isnan(value) else str(value) for value in row] + ["7", "1"] for row in rows]
    if indexed:
        lines = [[str(number) if number else "Unnamed: 0", *line] for number, line in enumerate(lines)]
    return "\r\n".join(",".join(line) for line in lines).encode()
