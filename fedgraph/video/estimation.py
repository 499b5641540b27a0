"""One person's joints in each frame of a video, saved often enough that an interrupted run can continue."""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from dataclasses import asdict
from functools import partial
from pathlib import Path

import numpy as np

from fedgraph.console import log, progress_bar
from fedgraph.video.body import Body, Box
from fedgraph.video.choice import in_region, most_central, nearest_pose
from fedgraph.video.decoding import Video
from fedgraph.video.output_folder import load_frames, save_frames
from fedgraph.video.pose import NUM_JOINTS, PoseModel
from fedgraph.video.sightings import Sightings
from fedgraph.video.tracker import Target, Tracker

SECONDS_BETWEEN_SAVES = 10

_NOBODY = np.full((NUM_JOINTS, 3), np.nan, np.float32)


def estimate_poses(
    video: Video, region: Box | None, checkpoint: Path, title: str
) -> tuple[list[np.ndarray], Sightings]:
    """For each frame, (33, 3) in metres around the hips, y down, NaN where a joint is not seen."""
    frames, stored = load_frames(checkpoint)
    if frames:
        log.info(f"{title}: continuing from frame {len(frames)}.")
    sightings = Sightings(**stored.get("sightings", {}))
    target = Target.from_json(stored["target"]) if stored.get("target") else None

    with closing(PoseModel()) as model, progress_bar() as progress:
        tracker = Tracker(model, _chooser(region, frames), region, sightings, target)

        def save() -> None:
            state = {"sightings": asdict(sightings), "target": tracker.target and tracker.target.to_json()}
            save_frames(checkpoint, frames, state)

        task = progress.add_task(title, total=video.stated_frames or None, completed=len(frames))
        saved_at = time.monotonic()
        try:
            for frame, picture in video.pictures(start=len(frames)):
                joints = tracker.joints(frame, video.elapsed, picture)
                frames.append(_NOBODY if joints is None else joints)
                progress.advance(task)
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    save()
                    saved_at = time.monotonic()
        finally:
            if frames:
                save()
    return frames, sightings


def _chooser(region: Box | None, frames: Sequence[np.ndarray]) -> Callable[[Sequence[Body]], Body | None]:
    if region is not None:
        return partial(in_region, region=region)
    # A checkpoint of release 0.1 holds nothing else that says whom it followed.
    last = next((joints for joints in reversed(frames) if not np.isnan(joints).all()), None)
    return most_central if last is None else partial(nearest_pose, joints=last)
