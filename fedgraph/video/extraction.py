"""Turning videos into skeletons, so that an interrupted run continues where it stopped."""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from filelock import FileLock, Timeout

from fedgraph.console import log
from fedgraph.data.formats.common.limits import check_frames
from fedgraph.data.formats.common.unsupported import VIDEO_SUFFIXES
from fedgraph.errors import InputError
from fedgraph.video.body import Box
from fedgraph.video.choice import Region, region_in_picture
from fedgraph.video.decoding import Video
from fedgraph.video.estimation import estimate_poses
from fedgraph.video.output_folder import OutputFolder, load_frames, save_frames, unfinished
from fedgraph.video.pose import native_logs_hidden, require_mediapipe
from fedgraph.video.preview import preview_path, write_preview
from fedgraph.video.sightings import Sightings


@dataclass(frozen=True)
class Extracted:
    """The result for one video.

    Attributes:
        empty: For each frame, whether the person was not found in it.
        people: Who was followed and who was not, if anyone else was seen.
    """

    video: Path
    skeleton: Path
    empty: np.ndarray
    was_finished: bool
    fps: float | None = None
    people: Sequence[str] = ()
    warnings: Sequence[str] = ()
    preview: Path | None = None

    def describe(self) -> str:
        edges = np.flatnonzero(np.diff(self.empty, prepend=False, append=False)).reshape(-1, 2)
        gaps = [f"{first}" if end == first + 1 else f"{first}-{end - 1}" for first, end in edges]
        where = f" ({', '.join(gaps[:8])}{', ...' if len(gaps) > 8 else ''})" if gaps else ""
        rate = f" at {self.fps:.4g} a second" if self.fps else ""
        lines = [
            f"{self.video} -> {self.skeleton}: {len(self.empty)} frames{rate}, "
            f"{self.empty.sum()} with no person{where}{'; already done' if self.was_finished else ''}",
            *self.people,
        ]
        if self.preview:
            lines.append(f"Preview: {self.preview}. It shows faces, so delete it once you have looked.")
        return "\n  ".join(lines)


def extract_videos(
    paths: Sequence[Path], out: Path, region: Region | None = None, preview: bool = False
) -> Iterator[Extracted]:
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
                extracted = _extract(
                    video, folder, region, preview, f"{video.name} ({position}/{len(videos)})"
                )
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


def _extract(path: Path, folder: OutputFolder, region: Region | None, preview: bool, title: str) -> Extracted:
    with closing(Video(path)) as video:
        check_frames(video.stated_frames, path)
        box = region_in_picture(region, video.size, path) if region else None
        skeleton = folder.skeleton_path(path, box)
        frames, description = load_frames(skeleton)
        was_finished = bool(frames)
        if not was_finished:
            frames, sightings = estimate_poses(video, box, unfinished(skeleton), title)
            if box and frames and not sightings.seen:
                folder.abandon(skeleton)
                raise _nobody_in_region(video, box, sightings, preview_path(skeleton) if preview else None)
            frames, description = _finish(video, skeleton, frames, sightings)
        elif not description:
            description = _add_description(video, skeleton, frames)
    empty = np.all(np.isnan(frames), axis=(1, 2))
    extracted = Extracted(path, skeleton, empty, was_finished, description.get("fps"))
    if "sightings" not in description:
        unknown = (
            f"{skeleton} is from release 0.1, which did not record whom it followed, so it has no preview. "
            "To get one, extract the video into a new --out folder."
        )
        return replace(extracted, warnings=[unknown] if preview else [])
    sightings = Sightings(**description["sightings"])
    warnings = list(sightings.warnings(path))
    if sightings.crowd and not box:
        warnings.append(
            f"Several people are in view in {path}. If the wrong one was followed, repeat the command with "
            f"the right one's --region, and take {skeleton.name} out of the manifest. "
            "--preview shows who is who."
        )
    if preview:
        write_preview(path, sightings, preview_path(skeleton))
        extracted = replace(extracted, preview=preview_path(skeleton))
    return replace(extracted, people=sightings.people(video.size), warnings=warnings)


def _finish(
    video: Video, skeleton: Path, frames: list[np.ndarray], sightings: Sightings
) -> tuple[list[np.ndarray], dict[str, Any]]:
    """Write the skeleton in place of its checkpoint, and return what it holds."""
    timing = video.timing()
    if len(frames) < 0.95 * video.stated_frames:  # containers only estimate their length
        log.warning(f"{video.path} ends after {len(frames)} of {video.stated_frames} frames. Is it cut off?")
    if timing.times is not None:
        log.info(f"{video.path} has a varying frame rate, so its poses are resampled to an even one.")
    frames = list(timing.evenly_spaced(np.stack(frames), video.path))
    description = _description(video, timing.fps) | {"sightings": asdict(sightings)}
    save_frames(skeleton, frames, description)
    unfinished(skeleton).unlink()
    return frames, description


def _nobody_in_region(video: Video, region: Box, sightings: Sightings, preview: Path | None) -> InputError:
    lines = [
        f"Nobody was found in --region {region} of {video.path}, whose picture is {video.size[0]} wide and "
        f"{video.size[1]} high. Give a box around the person's head and trunk.",
        *sightings.people(video.size),
    ]
    if preview:
        preview = preview.with_stem(f"{preview.stem}-not-found")
        write_preview(video.path, sightings, preview)
        lines.append(f"Preview: {preview}. It shows faces, so delete it once you have looked.")
    return InputError("\n  ".join(lines))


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
