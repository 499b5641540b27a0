import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.federated import load_federated_data
from fedgraph.errors import InputError
from tests.data.stores import write_files, zipped


def load(path, **settings):
    return load_federated_data(DataConfig("irds", str(path), **settings), 0)


def line(value):
    """A row of joints at x = `value`. Zero makes every number zero."""
    return ",".join(f"{value},{joint / 50 + 0.01},0.5" if value else "0,0,0" for joint in range(25))


FILES = {
    f"SkeletonData/{folder}/{subject}_18_{gesture}_1_1_Stand-frame.txt": content.encode()
    for folder, content in (("RawData", "Version0.1"), ("Simplified", f"{line(1)}\r\n{line(2)},\r\n"))
    for subject in (101, 102)
    for gesture in range(9)
}


@pytest.mark.slow
def test_the_protocol_on_the_real_recordings(real_data):
    data = load(real_data / "irds")
    store, test = data.store, np.concatenate([client.test for client in data.clients])
    assert (len(store), len(test), store.skipped, store.notices) == (2589, 605, [], [])
    assert sorted(set(store.subjects[test])) == sorted(set(store.subjects))[::5]
    assert [client.name for client in data.clients] == ["cohort1", "cohort2", "cohort3"]
    assert np.percentile(store.shapes[:, 1], [0, 50, 100]).tolist() == [13, 64, 4736]
    themes = load(real_data / "irds", clients_by="theme").clients
    assert [set(store.labels[client.train]) for client in themes] == [{0, 1, 6}, {2, 3, 7}, {4, 5, 8}]
    assert sum(len(c.train) > 0 for c in load(real_data / "irds", clients_by="subject").clients) == 24


def test_the_zip_its_folder_and_both_together_give_the_same_store(tmp_path):
    write_files(tmp_path, FILES | {"SkeletonData.zip": zipped(FILES)})
    paths = ("", "SkeletonData.zip", "SkeletonData", "SkeletonData/Simplified")
    stores = [load(tmp_path / path).store for path in paths]
    assert len({store.fingerprint for store in stores}) == 1
    assert (len(stores[0]), stores[0].skipped) == (18, [])


def test_a_bad_line_is_a_gap_and_a_bad_file_is_skipped(tmp_path, caplog):
    gappy = "\n".join([line(1), line("x"), line(0), line(4), line(5)[:40]]).encode()
    extra = {"103_18_0_1_1_sit.txt": gappy, "103_18_1_1_1_sit.txt": b"", "103_18_9_1_1_sit.txt": gappy}
    store = load(write_files(tmp_path, FILES | extra)).store
    np.testing.assert_allclose(store.clip(-1)[0, :, 0, 0], [1, 2, 3, 4, np.nan])
    assert [clip.reason for clip in store.skipped] == ["it is empty", "its gesture is 9, but IRDS has 0 to 8"]
    assert "kept as gaps: 3" in caplog.text
    assert "Skipped 2 of 21 clips" in caplog.text


def test_a_sentinel_is_a_missing_joint_and_its_clip_is_named(tmp_path):
    spoilt = "\n".join([line(1), line(1).replace("1", "-9999", 1), line(1)]).encode()
    store = load(write_files(tmp_path, FILES | {"103_18_0_1_1_sit.txt": spoilt})).store
    assert store.clip(-1)[0, 1, 0, 0] == 1
    assert [notice.path for notice in store.notices if notice.kind == "outlier"] == [store.sources[-1]]


def test_a_changed_file_is_read_again(tmp_path):
    assert load(write_files(tmp_path, FILES)).store.clip(-1).max() == 2
    assert load(write_files(tmp_path, {list(FILES)[-1]: line(7).encode()})).store.clip(-1).max() == 7


def test_a_part_without_the_usual_test_subjects_says_so(tmp_path, caplog):
    data = load(write_files(tmp_path, {name.replace("101", "103"): text for name, text in FILES.items()}))
    assert len(data.clients[0].test) == 9
    assert "usual test subjects" in caplog.text


def test_a_wrong_folder_is_an_error(tmp_path):
    write_files(tmp_path, FILES)
    with pytest.raises(InputError, match="RawData holds no IRDS clips"):
        load(tmp_path / "SkeletonData" / "RawData")
    with pytest.raises(InputError, match="nowhere does not exist"):
        load(tmp_path / "nowhere")


def test_the_target_correctness_takes_the_mark_in_the_name_and_skips_unusable_clips(tmp_path):
    marked = {f"102_18_4_2_{mark}_sit.txt": line(mark).encode() for mark in (2, 3)}
    store = load(write_files(tmp_path, FILES | marked), target="correctness").store
    assert store.classes == ["correct", "incorrect"]
    assert [store.sources[index][-20:] for index in np.flatnonzero(store.labels)] == ["102_18_4_2_2_sit.txt"]
    assert [clip.path[-20:] for clip in store.skipped] == ["102_18_4_2_3_sit.txt"]
    assert len(load(tmp_path).store) == 20
