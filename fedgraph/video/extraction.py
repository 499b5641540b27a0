"""Turning videos into skeletons, so that an interrupted run continues where it stopped."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from fedgraph.console import log, progress_bar
from fedgraph.data.formats.common.limits import check_frames
from fedgraph.data.formats.common.unsupported import VIDEO_SUFFIXES
from fedgraph.errors import InputError
from fedgraph.video.decoding import Video
from fedgraph.video.output_folder import OutputFolder, load_frames, save_frames, unfinished
from fedgraph.video.pose import estimate_poses, native_logs_hidden, require_mediapipe

SECONDS_BETWEEN_SAVES = 10


@dataclass(frozen=True)
class Extracted:
    """The result for one video. `empty` says for each frame whether nobody was found in it."""

    video: Path
    skeleton: Path
    empty: np.ndarray
    was_finished: bool
    fps: float | None = None

    def describe(self) -> str:
        edges = np.flatnonzero(np.diff(self.empty, prepend=False, append=False)).reshape(-1, 2)
        gaps = [f"{first}" if end == first + 1 else f"{first}-{end - 1}" for first, end in edges]
        where = f" ({', '.join(gaps[:8])}{', ...' if len(gaps) > 8 else ''})" if gaps else ""
        rate = f" at {self.fps:.4g} a second" if self.fps else ""
        return (
            f"{self.video} -> {self.skeleton}: {len(self.empty)} frames{rate}, "
            f"{self.empty.sum()} with no person{where}{'; already done' if self.was_finished else ''}"
        )


def extract_videos(paths: Sequence[Path], out: Path) -> Iterator[Extracted]:
    """Extract each video, or each video in a folder. Bad videos are an error after the rest are done."""
    videos = [video for path in paths for video in _videos_at(path)]
    require_mediapipe()
    try:
        out.mkdir(parents=True, exist_ok=True)
        lock = FileLock(out / ".extracting.lock").acquire(blocking=False)
    except Timeout:
        raise InputError(f"Another extraction is writing to {out}. Wait for it, or change --out.") from None
    except OSError as error:
        raise InputError(f"Cannot write to {out}: {error.strerror}. Choose another --out.") from None
    failures = []
    with lock, native_logs_hidden():
        folder = OutputFolder(out)
        for position, video in enumerate(videos, 1):
            try:
                extracted = _extract(video, folder, f"{video.name} ({position}/{len(videos)})")
            except InputError as error:
                failures.append(str(error))
                continue
            if extracted.empty.all():
                log.warning(f"Nobody was found in {video}, so it is left out of the manifest.")
            else:
                folder.list_in_manifest(extracted.skeleton)
            yield extracted
    if failures:
        raise InputError(
            "\n".join([f"{len(failures)} of {len(videos)} videos were not extracted.", *failures])
        )


def _videos_at(path: Path) -> list[Path]:
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"There is no video or folder at {path}.")
    found = [file for file in sorted(path.rglob("*")) if file.suffix.lower() in VIDEO_SUFFIXES]
    videos = [file for file in found if file.is_file() and not file.name.startswith(".")]
    if not videos:
        raise InputError(f"{path} holds no video ({' '.join(VIDEO_SUFFIXES)}). Name the files themselves.")
    return videos


def _extract(path: Path, folder: OutputFolder, title: str) -> Extracted:
    with closing(Video(path)) as video:
        check_frames(video.stated_frames, path)
        skeleton = folder.skeleton_path(path)
        frames, description = load_frames(skeleton)
        was_finished = bool(frames)
        if not was_finished:
            frames = _estimate_poses(video, unfinished(skeleton), title)
            timing = video.timing()
            if len(frames) < 0.95 * video.stated_frames:  # containers only estimate their length
                log.warning(
                    f"{path} ends after {len(frames)} of {video.stated_frames} frames. Is it cut off?"
                )
            if timing.times is not None:
                log.info(f"{path} has a varying frame rate, so its poses are resampled to an even one.")
            frames = list(timing.evenly_spaced(np.stack(frames), path))
            description = _description(video, timing.fps)
            save_frames(skeleton, frames, description)
            unfinished(skeleton).unlink()
        elif not description:
            description = _add_description(video, skeleton, frames)
    return Extracted(
        path, skeleton, np.all(np.isnan(frames), axis=(1, 2)), was_finished, description.get("fps")
    )


def _description(video: Video, fps: float | None) -> dict[str, Any]:
    return {"fps": fps, "width": video.size[0], "height": video.size[1]}


def _add_description(video: Video, skeleton: Path, frames: list[np.ndarray]) -> dict[str, Any]:
    """Complete a skeleton of release 0.1. Its frames stay as they are, since a manifest may count them."""
    timing = video.timing()
    if timing.times is not None or len(frames) != len(video.seconds):
        log.warning(
            f"{skeleton} has no frame rate, and its frames are not evenly spaced over {video.path}. "
            "To get times in seconds, extract the video into a new --out folder."
        )
        return {}
    description = _description(video, timing.fps)
    save_frames(skeleton, frames, description)
    return description


def _estimate_poses(video: Video, checkpoint: Path, title: str) -> list[np.ndarray]:
    frames, _ = load_frames(checkpoint)
    if frames:
        log.info(f"{title}: continuing from frame {len(frames)}.")
    saved_at = time.monotonic()
    try:
        with progress_bar() as progress:
            task = progress.add_task(title, total=video.stated_frames or None, completed=len(frames))
            for joints in estimate_poses(video, len(frames)):
                frames.append(joints)
                progress.advance(task)
                if time.monotonic() - saved_at > SECONDS_BETWEEN_SAVES:
                    save_frames(checkpoint, frames)
                    saved_at = time.monotonic()
    finally:
        if frames:
            save_frames(checkpoint, frames)
    return frames
