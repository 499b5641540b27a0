"""Finds the recording and the layout that each row of a manifest names."""

import re
from dataclasses import dataclass

from fedgraph.data.datasets.folder.cells import Time
from fedgraph.data.datasets.folder.manifest import Entry
from fedgraph.data.formats.common.files import Finder, Place, fold
from fedgraph.errors import InputError
from fedgraph.skeleton import Layout, get_layout
from fedgraph.skeleton.catalogue import layout_names

_WITHIN_PICKLE = re.compile(r"(.+?\.pkl)[/\\](.+)", re.IGNORECASE)


@dataclass(frozen=True)
class Listed:
    """A manifest's row, with what it names.

    Attributes:
        place: Where its path leads, or None if nowhere.
        frame_dir: The name of its clip, if `place` is a PYSKL pickle of many.
    """

    entry: Entry
    place: Place | None
    layout: Layout | None
    frame_dir: str = ""

    @property
    def recording(self) -> str:
        return str(self.place or self.entry.path) + (f"/{self.frame_dir}" if self.frame_dir else "")

    @property
    def part(self) -> str:
        """`#start-end` for a part of a recording, and nothing for a whole one."""
        start, end = (
            f"{each.seconds:g}s" if isinstance(each, Time) else each
            for each in (self.entry.start, self.entry.end)
        )
        return "" if start is None and end is None else f"#{start or 0}-{end or ''}"

    @property
    def source(self) -> str:
        return self.recording + self.part


def locate_rows(
    entries: list[Entry], manifest: str, base: Place, finder: Finder, pickle: Place | None = None
) -> list[Listed]:
    """The rows with their files, which are looked for from `base`, or as clips of `pickle`."""
    layouts = _layouts(entries, manifest, base, finder)
    if pickle:
        prefix = f"{pickle.on_disk.name}/"
        return [Listed(e, pickle, layouts.get(e.layout), e.path.removeprefix(prefix)) for e in entries]
    listed = []
    for entry in entries:
        within = _WITHIN_PICKLE.fullmatch(entry.path)
        place = finder.locate(entry.path, base)
        if within and not (place and finder.files(place)):
            listed.append(Listed(entry, finder.locate(within[1], base), layouts.get(entry.layout), within[2]))
        else:
            listed.append(Listed(entry, place, layouts.get(entry.layout)))
    if not base.within and not any(row.place for row in listed):
        pickles = list(base.on_disk.glob("*.pkl"))
        if len(pickles) == 1:
            return locate_rows(entries, manifest, base, finder, Place(pickles[0]))
    return listed


def _layouts(entries: list[Entry], manifest: str, base: Place, finder: Finder) -> dict[str, Layout]:
    """The layouts that the manifest's layout column names. Files are looked for beside the manifest."""
    layouts = {}
    for entry in entries:
        if entry.layout and entry.layout not in layouts:
            place = None if fold(entry.layout) in layout_names() else finder.locate(entry.layout, base)
            try:
                if place and place.within:
                    raise InputError(
                        f"'{entry.layout}' is no shipped layout. To use a layout file, unzip the data."
                    )
                layouts[entry.layout] = get_layout(place.on_disk if place else entry.layout)
            except InputError as error:
                raise InputError(f"{manifest}, line {entry.line}: {error}") from None
    return layouts
