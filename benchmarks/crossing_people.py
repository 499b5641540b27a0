"""Whom extraction follows when a second person, cut from another video, is moved across the first.

.venv-video/bin/python -m benchmarks.crossing_people --data FOLDER

The folder holds `one_person.mp4` and `several_people.mp4`, two demo videos of Pose2Sim. A frame is `right`
if the shoulders and hips are within 0.3 torso lengths, on average, of where the same tracker puts them
without the second person. It is `wrong` if they are elsewhere, and `empty` if no pose is given.
"""

import argparse
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

import numpy as np

from fedgraph.video.body import HIPS, SHOULDERS, Body, Box
from fedgraph.video.choice import in_region
from fedgraph.video.decoding import Video
from fedgraph.video.pose import PoseModel, native_logs_hidden
from fedgraph.video.sightings import Sightings
from fedgraph.video.tracker import Tracker

SIZE, FPS = (360, 640), 30
REGION = Box(65, 115, 140, 290)
# The second person's scale, and the x of their hips at the start, a third, two thirds and the end.
CROSSINGS = {
    "right to left": (0.9, (480, 270, 60, -150)),
    "left to right": (0.9, (-120, 80, 280, 480)),
    "larger": (1.3, (520, 290, 60, -170)),
    "stops in front": (1.1, (480, 165, 165, 480)),
    "hurries past": (1.0, (-700, -700, -150, 1500)),
}
_TRUNK = SHOULDERS + HIPS

Trunks = list[np.ndarray | None]


def small_pictures(path: Path) -> list[np.ndarray]:
    """Every second frame, which makes 30 a second."""
    import cv2

    with closing(Video(path)) as video:
        chosen = (picture for frame, picture in video.pictures() if frame % 2 == 0)
        return [cv2.resize(picture, SIZE, interpolation=cv2.INTER_AREA) for picture in chosen]


def cut_out(picture: np.ndarray) -> np.ndarray:
    """The most prominent person, with an alpha channel from 0 to 1."""
    from mediapipe.python.solutions.pose import Pose

    with Pose(static_image_mode=True, enable_segmentation=True) as pose:
        return np.dstack([picture, pose.process(picture).segmentation_mask]).astype(np.float32)


def crossed(
    pictures: Sequence[np.ndarray], person: np.ndarray, scale: float, path: Sequence[float]
) -> Iterable[np.ndarray]:
    import cv2

    rows, columns = np.nonzero(person[..., 3] > 0.5)
    places = np.interp(np.linspace(0, 1, len(pictures)), np.linspace(0, 1, len(path)), path)
    for picture, x in zip(pictures, places, strict=True):
        move = np.array([[scale, 0, x - scale * columns.mean()], [0, scale, 270 - scale * rows.mean()]])
        moved = cv2.warpAffine(person, move, SIZE)
        yield (picture + moved[..., 3:] * (moved[..., :3] - picture)).astype(np.uint8)


def with_fedgraph(pictures: Iterable[np.ndarray]) -> Trunks:
    trunks: Trunks = []

    class Recorded(Sightings):
        def add(self, frame: int, body: Body | None, others: Sequence[Body]) -> None:
            trunks.append(body.points[_TRUNK] if body else None)

    with closing(PoseModel()) as model:
        tracker = Tracker(model, partial(in_region, region=REGION), REGION, Recorded())
        for frame, picture in enumerate(pictures):
            tracker.joints(frame, frame / FPS, picture)
    return trunks


def with_mediapipe(pictures: Iterable[np.ndarray]) -> Trunks:
    from mediapipe.python.solutions.pose import Pose

    with Pose() as pose:
        found = [pose.process(picture).pose_landmarks for picture in pictures]
    return [
        each and np.array([(each.landmark[j].x, each.landmark[j].y) for j in _TRUNK]) * SIZE for each in found
    ]


def verdicts(trunks: Trunks, undisturbed: Trunks) -> list[str]:
    def verdict(trunk: np.ndarray | None, truth: np.ndarray | None) -> str:
        if trunk is None or truth is None:
            return "empty"
        torso = np.linalg.norm(truth[:2].mean(axis=0) - truth[2:].mean(axis=0))
        return "right" if np.linalg.norm(trunk - truth, axis=1).mean() < 0.3 * torso else "wrong"

    return list(map(verdict, trunks, undisturbed))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    folder = parser.parse_args().data
    trackers: dict[str, Callable[[Iterable[np.ndarray]], Trunks]]
    trackers = {"fedgraph": with_fedgraph, "mediapipe": with_mediapipe}
    with native_logs_hidden():
        pictures = small_pictures(folder / "one_person.mp4")
        pictures += pictures[::-1]
        person = cut_out(small_pictures(folder / "several_people.mp4")[0])
        print("tracker,crossing,right,empty,wrong,last_frame")
        for name, track in trackers.items():
            undisturbed = track(pictures)
            for crossing, (scale, path) in CROSSINGS.items():
                found = verdicts(track(crossed(pictures, person, scale, path)), undisturbed)
                counts = (found.count(each) for each in ("right", "empty", "wrong"))
                print(name, crossing, *counts, found[-1], sep=",", flush=True)


if __name__ == "__main__":
    main()
