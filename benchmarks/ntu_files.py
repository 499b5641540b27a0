"""Generated stand-ins for NTU RGB+D's files, for the benchmarks and the tests. They hold no recording."""

from collections.abc import Iterable, Mapping
from itertools import product

import numpy as np

#: Each body's (25, 3) joints, by its id.
Frame = Mapping[int, np.ndarray]

FIRST_ID = 72057594037931101
_POSE = np.random.default_rng(0).uniform((-0.3, -0.9, -0.1), (0.3, 0.8, 0.1), (25, 3))


def body(frames: int, seed: int = 0, x: float = 0.0, size: float = 1.0) -> np.ndarray:
    """(frames, 25, 3) in metres: a swaying figure three metres from the camera."""
    phases = np.random.default_rng(seed).uniform(0, 2 * np.pi, (25, 3))
    sway = 0.05 * np.sin(0.2 * np.arange(frames)[:, None, None] + phases)
    return (size * (_POSE + sway) + (x, 0.0, 3.0)).astype(np.float32)


def frames_of(clip: np.ndarray) -> list[Frame]:
    """A (persons, frames, 25, 3) clip in which everyone keeps their id."""
    return [dict(enumerate(poses, FIRST_ID)) for poses in clip.swapaxes(0, 1)]


def skeleton_file(frames: list[Frame], newline: str = "\r\n") -> bytes:
    """A `.skeleton` file. Every field has the sensor's seven digits, so it is as long as a real one."""
    rng = np.random.default_rng(len(frames))
    lines = [str(len(frames))]
    for frame in frames:
        lines.append(str(len(frame)))
        for body_id, joints in frame.items():
            lines += [f"{body_id} 0 1 1 1 1 0 0.02764709 0.05745083 2", "25"]
            pixels, orientation = rng.uniform(100, 1000, (25, 4)), rng.uniform(-1, 1, (25, 4))
            for fields in np.hstack([joints, pixels, orientation]).tolist():
                lines.append(" ".join(f"{field:.7g}" for field in fields).replace("nan", "NaN") + " 2")
    return newline.join([*lines, ""]).encode()


def typical_clips() -> list[np.ndarray]:
    """Twenty clips of 40 to 135 frames. A quarter have two persons, as 26 of the 120 actions do."""
    return [
        np.stack([body(frames, seed + person, x=person) for person in range(1 + (seed % 4 == 2))])
        for seed, frames in enumerate(range(40, 140, 5))
    ]


def clip_name(
    setup: int = 1, camera: int = 1, performer: int = 1, repetition: int = 1, action: int = 1
) -> str:
    return f"S{setup:03}C{camera:03}P{performer:03}R{repetition:03}A{action:03}"


def all_names() -> Iterable[str]:
    """114,480 names, as many as NTU 120 has, of 106 performers in 32 setups."""
    for repetition, camera, action, performer in product((1, 2, 3), (1, 2, 3), range(120), range(106)):
        yield clip_name(1 + performer % 32, camera, 1 + performer, repetition, 1 + action)
