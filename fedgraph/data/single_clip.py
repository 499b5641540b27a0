"""Reading one recording on its own, by the same steps as the clips of a data set."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from fedgraph.config.data import DataConfig
from fedgraph.data.arrays import Floats
from fedgraph.data.datasets import nw_ucla
from fedgraph.data.datasets.mmasd.tracks import read_tracks
from fedgraph.data.files.tree import File
from fedgraph.data.formats.common.finishing import NO_OPTIONS, Options, finish
from fedgraph.data.formats.detection import read_path
from fedgraph.data.recording import Recording
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.tracking import stack_tracks
from fedgraph.data.transforms.joint_matching import NAME_SEPARATOR, convert_clip
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names

MAX_TRACKS_SHOWN = 12


def source_layouts(layout: Layout, file_layouts: Sequence[Layout]) -> list[Layout]:
    """The layouts that bare joints are taken to be in: the training files', and else the model's own."""
    if not file_layouts:
        # A coordinator has seen no file, but a shared layout is named after its sources.
        named = [get_layout(name) for name in layout.name.split(NAME_SEPARATOR) if name in layout_names()]
        return [layout, *(each for each in named if each.joints != layout.joints)]
    is_covered = any(each.num_joints == layout.num_joints for each in file_layouts)
    return [*file_layouts] if is_covered else [*file_layouts, layout]


def read_like(
    data: DataConfig, path: Path, declared: Sequence[Layout], options: Options = NO_OPTIONS
) -> Recording:
    """The recording at `path`, tracked and corrected as the data set does it."""
    if own := _own_file(data, path):
        return own if options == NO_OPTIONS else finish(own, options)
    recording = read_path(path, declared, options)
    return recording if fills_gaps(data) else replace(recording, max_gap=0)


def fills_gaps(data: DataConfig) -> bool:
    """Whether short gaps are filled. NTU is trained on as the sensor wrote it."""
    return not data.dataset.startswith("ntu")


def _own_file(data: DataConfig, path: Path) -> Recording | None:
    """None for any other file, which goes on to the general readers. They say what is wrong with it."""
    with suppress(InputError, OSError):
        if data.dataset == "mmasd":
            return Recording.of_clip(*read_tracks(path, data.rank_people), str(path))
        if data.dataset == "nw-ucla" and path.suffix.lower() == ".json":
            clip = nw_ucla.read_clip(File(str(path)).read()).astype(np.float32)
            return Recording.of_clip(clip, get_layout("ucla20"), str(path))
    return None


def all_tracks(store: ClipStore, index: int, config: DataConfig) -> Floats:
    """A stored clip, followed by the tracks that were dropped when it was read."""
    source, declared = store.sources[index], source_layouts(store.layout, store.file_layouts)
    if config.dataset == "mmasd":
        return tracks_within(read_like(config, Path(source), declared), store.layout)
    if store.tag("dropped_tracks")[index] in ("", "0"):
        return store.clip(index)
    part = store.tag("part")[index]
    start, _, end = part.removeprefix("#").partition("-")
    options = Options(**json.loads(store.tag("options")[index] or "{}"))
    recording = read_path(Path(source.removesuffix(part)), declared, options)
    return tracks_within(recording, store.layout, int(start or 0), int(end) if end else None)


def tracks_within(recording: Recording, layout: Layout, start: int = 0, end: int | None = None) -> Floats:
    """The tracks of a recording in `layout`, as (tracks, frames, joints, 3), those kept first."""
    span = recording.span(start, end)
    kept, dropped = recording.people(span)
    if not kept:
        raise InputError(f"{recording.name} has no frame with a person in it.")
    tracks = stack_tracks([*kept, *dropped][:MAX_TRACKS_SHOWN], len(span))
    tracks[: len(kept)] = recording.clip(span)
    return convert_clip(tracks, recording.layout, layout)
