from dataclasses import replace

import numpy as np

from fedgraph.data.checks.duplicates import across_split, check_duplicates
from tests.data.stores import make_store, record


def test_duplicates_are_reported_once_with_their_total(tmp_path):
    lengths = [2, 3, 3, 4, *[2] * 6, 5, 5, 6]
    clips = [record(at % 2, frames=frames, source=f"/study/c{at}") for at, frames in enumerate(lengths)]
    store, train = make_store(tmp_path, clips), np.arange(13) < 4
    assert across_split(store, train, ~train).tolist() == [4, 5, 6, 7, 8, 9]
    across, within = check_duplicates(store, train, ~train)
    assert (across.kind, across.path, within.kind) == ("duplicates_across_split", "/study/c4", "duplicates")
    assert across.message.startswith(
        "6 of the 9 scored clips are duplicates of training clips (c4 repeats c0, "
    )
    assert "c5 repeats c0 with another label, c6 repeats c0, ...)" in across.message
    assert within.message.startswith("2 clip(s)")
    assert "c11 repeats c10" in within.message


def test_clips_that_only_share_a_checksum_are_not_duplicates(tmp_path, monkeypatch):
    monkeypatch.setattr("zlib.crc32", lambda data: 0)
    other = replace(record(), coordinates=record().coordinates + 1)
    assert make_store(tmp_path, [record(), other, record()]).originals.tolist() == [0, 1, 0]
