"""Reads the people in one MMASD clip."""

from collections import Counter
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedgraph.config.data import MAX_FRAMES, DataConfig
from fedgraph.data.arrays import Floats
from fedgraph.data.body.ranking import rank_people
from fedgraph.data.datasets.mmasd import csv_file
from fedgraph.data.datasets.mmasd.files import MAX_FRAME_BYTES, Files, Release, group_files, release_of
from fedgraph.data.datasets.mmasd.frame_file import read_frame
from fedgraph.data.files.tree import FileTree
from fedgraph.data.formats.common.romp_depth import correct_depth
from fedgraph.data.tracking import Track, stack_tracks, track_people
from fedgraph.data.transforms.gaps import fill_gaps
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout

_MAX_TRACKS_SHOWN = 16


def layout_of(release: Release) -> Layout:
    if release.shape is None:
        return get_layout(csv_file.LAYOUT)
    return replace(get_layout("romp71" if release.shape[0] == 71 else "smpl24"), up="-y")


def read_people(
    files: Files, release: Release, keep: int, ranking: str, gaps: Counter[str]
) -> tuple[Floats, int]:
    """A clip's first `keep` tracks as (persons, frames, joints, channels), and the number of the others.

    Args:
        ranking: A value of `data.rank_people`.
        gaps: Counts the lost frames by their cause.
    """
    if release.shape is None:
        frames = csv_file.read_mmasd_csv(files[0][1].read(MAX_FRAME_BYTES))
        gaps["with nobody in them"] += int(np.isnan(frames).all(axis=(1, 2)).sum())
        return fill_gaps(frames[None]), 0

    layout = layout_of(release)
    detections = _read_frames(files, release.shape, gaps)
    dropped = 0
    if release.plus:  # already one person, in metres
        seen = {frame: people[0] for frame, people in enumerate(detections) if people is not None}
        tracks = [Track(np.array(list(seen)), np.stack(list(seen.values())))] if seen else []
    else:
        tracks = track_people(detections, anchor=layout.root)
        tracks = rank_people(tracks) if ranking == "activity" else tracks
        tracks, dropped = tracks[:keep], len(tracks[keep:])
        if release.shape[1] == 3:
            tracks = [Track(track.frames, correct_depth(track.coordinates, layout)) for track in tracks]
    if not tracks:
        raise InputError("no frame has a person in it")
    return fill_gaps(stack_tracks(tracks, len(detections))), dropped


def read_tracks(source: str | Path, ranking: str = DataConfig.rank_people) -> tuple[Floats, Layout]:
    """Read one clip again with all its tracks (up to 16), of which a store keeps the first two.

    Args:
        source: A folder of frames or a CSV file. As in a store's `sources`, it may run through zips.

    Returns:
        (tracks, frames, joints, 3), ranked and with depth corrected, and its layout.
    """
    path = Path(source).absolute()
    wanted = path.as_posix()
    root = next(part for part in (path, *path.parents) if part.exists())
    if root != path and root.is_dir():
        raise InputError(f"{source} does not exist. Check the path.")
    with FileTree(root) as tree:
        files = group_files(tree.files(wanted.startswith)).get(wanted, [])
        release = release_of(files)
        if release is None:
            raise InputError(f"{source} has no readable MMASD frame with a person in it. Check the path.")
        try:
            people, _ = read_people(files, release, _MAX_TRACKS_SHOWN, ranking, Counter())
        except InputError as reason:
            raise InputError(f"{source} cannot be used: {reason}.") from None
    clip = np.pad(people, [(0, 0)] * 3 + [(0, 3 - people.shape[3])]).astype(np.float32)
    clip[~np.isfinite(clip).all(axis=3)] = np.nan
    return clip, layout_of(release)


def _read_frames(files: Files, shape: tuple[int, ...], gaps: Counter[str]) -> list[Floats | None]:
    """Every frame from the first file's to the last's. None is a gap."""
    numbers = {number for number, _ in files}
    first, length = min(numbers), max(numbers) - min(numbers) + 1
    if length > MAX_FRAMES:
        raise InputError(
            f"its frames are numbered {first} to {max(numbers)}, over the limit of {MAX_FRAMES:,}"
        )
    read: dict[int, Floats] = {}
    for number, file in files:
        if number not in read:
            try:
                people = read_frame(file.read(MAX_FRAME_BYTES))
            except InputError:
                continue
            if not people.size or people.shape[1:] == shape:
                read[number] = people
    filled = {number: people for number, people in read.items() if people.size}
    gaps["without a file"] += length - len(numbers)
    gaps["unreadable"] += len(numbers) - len(read)
    gaps["with nobody in them"] += len(read) - len(filled)
    return [filled.get(number) for number in range(first, first + length)]
