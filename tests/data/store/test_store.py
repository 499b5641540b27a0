import json
import os
import pickle
import sys
import threading
import time
from dataclasses import replace

import numpy as np
import psutil
import pytest

from fedgraph.data.notices import Notice
from fedgraph.data.store.cache import cached_store
from fedgraph.data.store.reader import ClipStore
from fedgraph.data.store.records import Contents, Skipped
from fedgraph.errors import InputError, RunError
from fedgraph.skeleton import get_layout
from tests.data.stores import make_store, record


def test_ragged_clips_come_back_with_their_index(tmp_path):
    records = [record(0, "007", frames=2), record(2, "8", "north", frames=5, setup="S1"), record(1)]
    store = make_store(tmp_path, records)
    for copy in (store, pickle.loads(pickle.dumps(store))):
        for index, written in enumerate(records):
            assert np.array_equal(copy.clip(index), written.coordinates.astype(np.float32))
    assert store.labels.tolist() == [0, 2, 1]
    assert store.subjects.tolist() == ["007", "8", "s"]
    assert store.tag("setup").tolist() == ["", "S1", ""]
    assert (store.has("subject"), store.has("site")) == (True, False)
    assert np.load(tmp_path / "coordinates.npy").shape == (10, 25, 3)


def test_flat_clips_get_zero_depth_and_broken_joints_become_missing(tmp_path):
    points = np.ones((2, 2, 25, 2))
    points[0] = np.nan
    points[1, 0, 3, 1], points[1, 1, 4, 0] = np.inf, 1e300
    clip = make_store(tmp_path, [replace(record(), coordinates=points)]).clip(0)
    assert clip.shape == (1, 2, 25, 3)
    assert np.argwhere(np.isnan(clip).all(axis=3)).tolist() == [[0, 0, 3], [0, 1, 4]]
    assert clip[0, 0, 0].tolist() == [1, 1, 0]


def test_unusable_clips_are_skipped_and_absent_classes_noted(tmp_path):
    empty = replace(record(source="empty"), coordinates=np.full((1, 2, 25, 3), np.nan))
    coco = replace(record(source="coco"), coordinates=np.ones((1, 2, 17, 3)))
    store = make_store(tmp_path, [record(0), record(1), empty, coco])
    assert [clip.path for clip in store.skipped] == ["empty", "coco"]
    assert "ntu25" in store.skipped[1].reason
    assert store.notices == [Notice("absent_classes", "No clips were found for 1 of the 3 classes: c.")]


@pytest.mark.parametrize(
    ("good", "message"), [([record(0)], "Every clip of class 'b'"), ([], "None of the 1 clips")]
)
def test_a_class_lost_in_reading_is_an_error(tmp_path, good, message):
    with pytest.raises(InputError, match=f"{message}.*b.txt: it is empty"):
        make_store(tmp_path, [*good, Skipped("b.txt", "it is empty", 1)])


def test_the_fingerprint_follows_the_content_and_not_the_place(tmp_path):
    same = record()
    changes = [record(1), record(subject="t"), replace(same, coordinates=same.coordinates + 1)]
    prints = [
        make_store(tmp_path / str(number), [clip]).fingerprint
        for number, clip in enumerate([same, record(source="elsewhere"), *changes])
    ]
    assert prints[0] == prints[1]
    assert len(set(prints)) == 4


def test_a_layout_picks_joints_by_name(tmp_path):
    store = make_store(tmp_path, [record()])
    (tmp_path / "arm.yaml").write_text("joints: [left_wrist, left_elbow]\nbones: [[0, 1]]")
    arm = store.with_layout(tmp_path / "arm.yaml")
    assert np.array_equal(arm.clip(0), store.clip(0)[:, :, [6, 5]])
    assert arm.fingerprint != store.fingerprint
    with pytest.raises(InputError, match="'ntu25' has no joint called lower_spine"):
        store.with_layout("smpl24")


@pytest.mark.skipif(sys.platform != "linux", reason="other systems release pages later")
def test_reading_every_clip_leaves_memory_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr("fedgraph.data.store.reader._RESIDENT_BYTES", 8 * 2**20)
    store = make_store(tmp_path, [record(frames=1000)] * 200)  # 60 MB
    before = psutil.Process().memory_info().rss
    for index in np.random.default_rng(0).permutation(len(store)):
        store.clip(index)
    assert psutil.Process().memory_info().rss - before < 20 * 2**20


class Source:
    """Counts how often it is read."""

    def __init__(self, key):
        self.key, self.reads, self.items = (
            str(key),
            0,
            [record(), Notice("gaps", "Look out."), Skipped("x", "bad")],
        )

    def read(self):
        self.reads += 1
        time.sleep(0.01)
        return Contents(get_layout("ntu25"), ["a"], self.items)

    def open(self, signature="first"):
        return cached_store("test", self.key, signature, self.read)


def test_a_source_is_read_once_until_it_changes_and_keeps_its_warnings(tmp_path):
    source = Source(tmp_path)
    first = source.open()
    again = source.open()
    assert (source.reads, again.notices, again.skipped) == (1, source.items[1:2], source.items[2:])
    source.items = [record(frames=9)]
    assert source.open("second").clip(0).shape[1] == 9
    assert first.clip(0).shape[1] == 3


@pytest.mark.parametrize("name", ["index.json", "coordinates.npy"])
def test_a_damaged_store_is_rebuilt(tmp_path, caplog, name):
    source = Source(tmp_path)
    file = source.open().folder / name
    file.write_bytes(file.read_bytes()[:-9])
    assert source.open().clip(0).shape == (1, 3, 25, 3)
    assert source.reads == 2
    assert "damaged" in caplog.text


def zero_bytes(store):
    with (store.folder / "coordinates.npy").open("r+b") as file:
        file.seek(200)
        file.write(bytes(64))


@pytest.fixture
def large(monkeypatch):
    """Treat every store as one that is too large to verify at each start."""
    monkeypatch.setattr("fedgraph.data.store.cache._ALWAYS_VERIFIED_BYTES", 0)


def test_zeroed_bytes_in_a_small_store_are_found_whatever_its_dates(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr("fedgraph.data.store.cache.file_stamp", lambda path: "unchanged")
    source = Source(tmp_path)
    zero_bytes(source.open())
    assert np.array_equal(source.open().clip(0), record().coordinates.astype(np.float32))
    assert "is damaged" in caplog.text


def test_a_large_store_is_verified_only_after_its_file_has_changed(tmp_path, monkeypatch, large):
    source, verified, verify = Source(tmp_path), [], ClipStore.verify
    monkeypatch.setattr(ClipStore, "verify", lambda store: verified.append(1) or verify(store))
    file = source.open().folder / "coordinates.npy"
    source.open()
    assert not verified
    os.utime(file, (1, 1))
    source.open()
    zero_bytes(source.open())
    assert (len(verified), source.reads) == (1, 1)
    assert source.open().clip(0).all()
    assert source.reads == 2


def test_damage_that_left_the_dates_alone_is_found_when_the_clip_is_read(tmp_path, monkeypatch, large):
    monkeypatch.setattr("fedgraph.data.store.cache.file_stamp", lambda path: "unchanged")
    source = Source(tmp_path)
    zero_bytes(source.open())
    with pytest.raises(RunError, match=r"is damaged\. Run the command again"):
        source.open().clip(0)
    assert source.open().clip(0).all()


def test_a_store_of_the_first_format_is_built_again(tmp_path):
    source = Source(tmp_path)
    index = source.open().folder / "index.json"
    index.write_text(json.dumps(json.loads(index.read_text()) | {"format_version": 1}))
    source.open()
    assert source.reads == 2


def test_a_complete_store_is_opened_without_writing_anything(tmp_path, monkeypatch):
    monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path))
    source = Source(tmp_path)
    source.open()
    for lock in tmp_path.glob("stores/*.lock"):
        lock.unlink()
    monkeypatch.setattr("fedgraph.data.store.cache.FileLock", None)
    before = {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")}
    assert len(source.open()) == 1
    assert {path: path.stat().st_mtime_ns for path in tmp_path.rglob("*")} == before


def test_an_interrupted_build_keeps_the_old_store(tmp_path):
    def interrupted():
        yield record()
        raise KeyboardInterrupt

    source = Source(tmp_path)
    folder = source.open().folder
    source.items = interrupted()
    with pytest.raises(KeyboardInterrupt):
        source.open("second")
    assert len(source.open()) == 1
    assert not folder.with_suffix(".partial").exists()


def test_a_cold_start_by_several_builds_once(tmp_path):
    source, stores = Source(tmp_path), []
    threads = [threading.Thread(target=lambda: stores.append(source.open())) for _ in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert (source.reads, len(stores)) == (1, 4)


def test_a_cache_that_cannot_be_written_names_the_remedy(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path / "file"))
    with pytest.raises(InputError, match="set FEDGRAPH_CACHE"):
        Source(tmp_path).open()
