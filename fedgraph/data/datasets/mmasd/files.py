"""Finding MMASD's clips by their names, at any depth, and choosing among the trees that hold them."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from fedgraph.console import log
from fedgraph.data.datasets.mmasd.classes import LABELS
from fedgraph.data.datasets.mmasd.frame_file import SHAPES, read_frame
from fedgraph.data.files.tree import File, FileTree
from fedgraph.data.store.records import Skipped
from fedgraph.errors import InputError

MAX_FRAME_BYTES = 2**24

# Frames with their numbers, or one CSV file. With several copies of a clip, a number repeats.
Files = list[tuple[int, File]]

# MMASD+ glues other words to the front, and adds a track and a label.
_CLIP = re.compile(
    rf"(?P<clip>(?P<prefix>{'|'.join(LABELS)})_(?P<child>\d{{5}})_d\d+_\d+_[a-z])"
    r"(?:_(?P<track>\d+)(?:_(?P<role>\d+))?)?"
)
_COPY_MARK = re.compile(r"\(\d+\)")
_FRAME = re.compile(r"(?:frame_)?(\d{1,12}) *(?:\(\d+\))? *\.npz", re.IGNORECASE)
# The other trees of the download, which are unpacked only if the best is not found.
_FALLBACK_ZIP = re.compile(r"(2d_openpose|romp_[23]d_coordinates)( *\(\d+\))?\.zip$", re.IGNORECASE)


class Release(NamedTuple):
    """A tree of one of the releases. `shape` is a frame's (joints, channels), and None for CSV files."""

    plus: bool
    shape: tuple[int, ...] | None

    def __str__(self) -> str:
        joints = f"{self.shape[0]} joints in {self.shape[1]}D" if self.shape else "CSV files"
        return f"{'MMASD+' if self.plus else 'the original MMASD'} ({joints})"


_BY_PREFERENCE = (
    Release(False, SHAPES[0]),
    Release(True, SHAPES[0]),
    *(Release(plus, shape) for shape in SHAPES[1:] for plus in (False, True)),
    Release(True, None),
)


@dataclass
class Found:
    """A clip of the original release, or one person's track of MMASD+.

    Attributes:
        path: Its folder or CSV file.
        clip: The name of the recording, which all its tracks share.
        person: In MMASD+, the track's number and label.
    """

    path: str
    clip: str
    label: int
    child: str
    person: tuple[str | None, str | None]
    files: Files = field(default_factory=list)

    @classmethod
    def at(cls, path: str) -> "Found | None":
        """What the last part of a path names, if that is a clip."""
        name = _CLIP.search(_COPY_MARK.sub("", _tidy_name(path)))
        if name is None:
            return None
        return cls(path, name["clip"], LABELS[name["prefix"]], name["child"], (name["track"], name["role"]))

    @property
    def key(self) -> tuple[str, ...]:
        """What copies have in common. In MMASD+, a name with `(1)` may be another person."""
        marks = _COPY_MARK.findall(_tidy_name(self.path)) if self.person[0] else []
        return self.clip, *(part or "" for part in self.person), *marks


@dataclass(frozen=True)
class Listing:
    release: Release
    clips: list[Found]
    skipped: list[Skipped]


def find_clips(tree: FileTree) -> Listing:
    """The clips of the most informative tree under `tree`."""
    postponed: list[str] = []

    def is_preferred(path: str) -> bool:
        if _FALLBACK_ZIP.search(path):
            postponed.append(path)
        return not _FALLBACK_ZIP.search(path)

    groups = group_files(tree.files(is_preferred))
    releases = _sort_by_release(groups)
    if postponed and not releases.keys() & _BY_PREFERENCE[:2]:
        groups = group_files(tree.files(lambda path: "openpose" not in path.rpartition("/")[2].lower()))
        releases = _sort_by_release(groups)
    usable = [release for release in _BY_PREFERENCE if release in releases]
    if not usable:
        raise _nothing_found(tree, releases.get(None, []), postponed)

    chosen = usable[0]
    clips = _merge_copies(releases[chosen])
    for other in usable[1:]:
        more = {found.clip for found in releases[other]} - {found.clip for found in clips}
        if more:
            log.warning("Not using %s, though %d of its clips are not in %s.", other, len(more), chosen)
    taken = {found.path for release in usable for found in releases[release]}
    skipped = _unusable(groups, (groups.keys() | tree.folders) - taken, releases[chosen])
    return Listing(chosen, clips, list(skipped))


def release_of(files: Files) -> Release | None:
    """Which tree a clip is from, by its first frame with a person. The trees' names are all alike."""
    for _, file in files:
        if file.path.lower().endswith(".csv"):
            return Release(True, None)
        try:
            people = read_frame(file.read(MAX_FRAME_BYTES))
        except InputError:
            continue
        if people.size:
            return Release(file.name.lower().startswith("frame"), people.shape[1:])
    return None


def _tidy_name(path: str) -> str:
    return "".join(path.rpartition("/")[2].lower().split())


def _parent(path: str) -> str:
    return path.rpartition("/")[0]


def group_files(files: Iterable[File]) -> dict[str, Files]:
    """Each folder of frames, and each CSV file."""
    groups = defaultdict(list)
    for file in files:
        if frame := _FRAME.fullmatch(file.name):
            groups[file.folder].append((int(frame[1]), file))
        elif file.path[-4:].lower() == ".csv":
            groups[file.path].append((0, file))
    return groups


def _sort_by_release(groups: dict[str, Files]) -> dict[Release | None, list[Found]]:
    releases = defaultdict(list)
    for path, files in groups.items():
        if found := Found.at(path):
            found.files = files
            releases[release_of(files)].append(found)
    return releases


def _merge_copies(clips: list[Found]) -> list[Found]:
    """A clip may be both zipped and unzipped, or spread over the parts of a download."""
    merged: dict[tuple[str, ...], Found] = {}
    for found in sorted(clips, key=lambda found: -len(found.files)):
        first = merged.setdefault(found.key, found)
        if first is not found:
            first.files = first.files + found.files
    return sorted(merged.values(), key=lambda found: (found.label, found.key))


def _unusable(filled: Collection[str], paths: set[str], chosen: list[Found]) -> Iterator[Skipped]:
    """Those of `paths` that lie among the chosen clips and are no use. `filled` are those with frames."""
    known = {found.key for found in chosen}
    class_folders = {_parent(found.path) for found in chosen}
    roots = {_parent(folder) for folder in class_folders}
    for path in sorted(paths - class_folders):
        found, is_among = Found.at(path), _parent(_parent(path)) in roots
        if found is None:
            if is_among and path in filled:
                yield Skipped(path, "its name is not that of an MMASD clip, such as as_20583_D1_000_y")
        elif found.key not in known and (is_among or path in filled):
            known.add(found.key)
            reason = (
                "none of its frames is readable and has a person" if path in filled else "it has no frames"
            )
            yield Skipped(path, reason, found.label)


def _nothing_found(tree: FileTree, unreadable: list[Found], postponed: list[str]) -> InputError:
    if unreadable:
        return InputError(
            f"None of the {len(unreadable)} MMASD clips in {tree.root} has a readable frame with a person in "
            f"it. The first is {unreadable[0].path}. Download or unzip them again."
        )
    only_openpose = postponed or any(Found.at(folder) for folder in tree.folders)
    return InputError(
        f"{tree.root} holds no MMASD clips (folders such as as_20583_D1_000_y, with one .npz a frame). "
        + ("OpenPose's files are not read, since that tree lacks a whole class. " if only_openpose else "")
        + "Give --data the download, or its 3D skeleton/ROMP_3D_Coordinates_71-joints.zip."
    )
