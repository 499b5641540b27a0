"""Small clip stores and zips for tests."""

import io
import zipfile

import numpy as np

from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import ClipRecord, Contents
from fedgraph.data.store.writer import write_store
from fedgraph.skeleton import get_layout


def record(label=0, subject="s", site="", frames=3, source="clip", **tags):
    coordinates = np.random.default_rng(frames).normal(size=(1, frames, 25, 3))
    return ClipRecord(coordinates, label, source, subject, site, tags)


def make_store(folder, items, classes=("a", "b", "c")):
    folder.mkdir(exist_ok=True)
    write_store(folder, Contents(get_layout("ntu25"), classes, items))
    return ClipStore(folder)


def zipped(files):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, data in files.items():
            archive.writestr(name, data)
    return content.getvalue()


def write_files(root, files):
    """A name that ends in a slash is an empty folder, as in a zip."""
    for name, data in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if name.endswith("/"):
            (root / name).mkdir(exist_ok=True)
        else:
            (root / name).write_bytes(data)
    return root
