"""Chooses, draws and saves the pictures of `fedgraph data show`."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO

import numpy as np

from fedgraph.console import log
from fedgraph.data.federated import FederatedData
from fedgraph.data.formats.common.files import fold
from fedgraph.data.formats.detection import read_path
from fedgraph.data.single_clip import all_tracks, tracks_within
from fedgraph.errors import InputError
from fedgraph.files import replacing
from fedgraph.report.class_counts import class_counts_figure
from fedgraph.report.clip_drawing import ClipView, strip_figure, write_gif
from fedgraph.report.style import drawing, label
from fedgraph.skeleton import get_layout

_DEFAULT_PERSONS = 2


def recording_view(path: Path, layout: str | None, persons: int | None) -> ClipView:
    """A recording that is in no data set yet."""
    recording = read_path(path, [get_layout(layout)] if layout else [])
    for notice in recording.notices:
        log.warning("%s", notice.message)
    kept = min(len(recording.people(recording.span())[0]), persons or _DEFAULT_PERSONS)
    title = f"{label(path.name)} ({label(recording.layout.name)})"
    return ClipView(tracks_within(recording, recording.layout), recording.layout, kept, title)


def dataset_view(data: FederatedData, clip: str | None, persons: int | None) -> ClipView:
    """The clip with that file name, class or number. By default, the first."""
    store = data.store
    index = 0 if clip is None else _find_clip(data, clip)
    kept = min(int(store.shapes[index, 0]), persons or data.persons)
    title = f"{label(PurePosixPath(store.sources[index]).name)}: {label(data.classes[store.labels[index]])}"
    return ClipView(all_tracks(store, index, data.config), store.layout, kept, _marked(title, data))


def _find_clip(data: FederatedData, clip: str) -> int:
    store, wanted = data.store, fold(clip.replace("\\", "/")).removeprefix("./").rstrip("/")
    sources = [fold(source) for source in store.sources]
    searches = (
        [f"/{source}".endswith(f"/{wanted}") for source in sources],
        [wanted == str(index) for index in range(len(store))],
        [fold(data.classes[index]) == wanted for index in store.labels],
        [wanted in source for source in sources],
    )
    for matches in searches:
        if any(matches):
            if sum(matches) > 1:
                log.info("%d clips match '%s'. Drawing the first.", sum(matches), clip)
            return matches.index(True)
    raise InputError(
        f"No clip matches '{clip}'. Give part of its path (as in {PurePosixPath(store.sources[0]).name}), "
        f"a class, or a number from 0 to {len(store) - 1}."
    )


def save_clip(view: ClipView, path: Path) -> None:
    """An animation if `path` ends in .gif, and otherwise a strip of frames."""
    with drawing(), _writing(path) as stream:
        if path.suffix.lower() == ".gif":
            write_gif(view, stream)
        else:
            strip_figure(view).savefig(stream, format=path.suffix[1:])


def save_classes(data: FederatedData, path: Path) -> None:
    """The classes per client, in training and in the scored clips."""

    def count(clips: np.ndarray) -> np.ndarray:
        return np.bincount(data.store.labels[clips], minlength=len(data.classes))

    scored = "Validation" if data.config.validation else "Test"
    counts = {
        "Training clips": np.array([count(client.train) for client in data.clients]),
        f"{scored} clips": np.array([count(client.test) for client in data.clients]),
    }
    title = _marked(f"{data.config.dataset}, clients by {data.config.clients_by}", data)
    with drawing(), _writing(path) as stream:
        figure = class_counts_figure(counts, [client.name for client in data.clients], data.classes, title)
        figure.savefig(stream, format=path.suffix[1:])


def _marked(title: str, data: FederatedData) -> str:
    return f"{title} (synthetic)" if data.synthetic else title


@contextmanager
def _writing(path: Path) -> Iterator[IO[bytes]]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as partial, partial.open("wb") as stream:
            yield stream
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another --out.") from None
