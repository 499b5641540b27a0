"""`fedgraph data forget`, on caches and runs of its own."""

import io
import json
import shutil
import sys

import numpy as np
import pytest
from filelock import FileLock

from fedgraph.config import load_config
from fedgraph.data.federated import load_federated_data
from fedgraph.data.subjects import is_subject
from tests.deploy.clinics import SECRET, Federation, simulate, write_recordings
from tests.releases.stored import RELEASES, unpack

TRAINED, MAYBE, SCORED = "Runs that were trained on", "Runs that may have been", "Runs that only scored"
PERSON = f"{SECRET}-north-train0"


@pytest.fixture(autouse=True)
def stores(tmp_path, monkeypatch):
    """A cache and a current folder that hold nothing of other tests."""
    monkeypatch.setenv("FEDGRAPH_CACHE", str(tmp_path / "cache"))
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    return tmp_path / "cache" / "stores"


@pytest.fixture
def recordings(tmp_path):
    return write_recordings(tmp_path)


@pytest.fixture
def forget(cli, monkeypatch):
    def call(subject, *arguments, answer="no\n"):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        return cli("data", "forget", "--subject", subject, *arguments)

    return call


def read(folder, layout="coco17"):
    return load_federated_data(load_config(dataset="folder", data=folder, layout=layout).data, 0).store


def listed(done, heading):
    """The paths under a heading of the output."""
    block = next((part for part in done.stdout.split("\n\n") if part.startswith(heading)), "")
    return {line.strip().partition(": ")[0] for line in block.splitlines() if line.startswith("  ")}


def files_with(content, folder):
    return [path for path in folder.rglob("*") if path.is_file() and content in path.read_bytes()]


def test_the_motion_leaves_every_store_that_held_it_and_other_stores_stay(recordings, stores, forget):
    pooled, north, other = (read(recordings / name) for name in ("", "north", "ward9"))
    motion = north.clip(north.subjects.tolist().index(PERSON)).tobytes()
    shutil.rmtree(recordings / "north")
    assert len(files_with(motion, stores)) == 2
    done = forget(PERSON.upper(), answer="yes\n")
    assert done.returncode == 0, done.stderr
    assert listed(done, "Stores to delete") == {str(pooled.folder), str(north.folder)}
    assert done.stdout.index("Stores to delete") < done.stdout.index("Delete the stores?")
    assert files_with(motion, stores) == files_with(PERSON.encode(), stores) == []
    assert other.verify()
    assert "still exist" not in done.stdout


@pytest.mark.parametrize("answer", ["no\n", "\n", ""])
def test_nothing_is_deleted_without_a_yes(recordings, forget, answer):
    store = read(recordings)
    done = forget(PERSON, answer=answer)
    assert (done.returncode, store.verify()) == (2, True)
    assert "--yes" in done.stderr


def test_recordings_that_still_exist_are_named_and_kept(recordings, forget):
    archive = shutil.make_archive(recordings.parent / "north", "zip", recordings / "north")
    read(archive), read(recordings)
    files = {str(recordings / "north" / f"{SECRET}-{number}.npy") for number in (0, 2, 4)}
    assert listed(forget(PERSON, "--yes"), "Files that") == {*files, archive}
    assert PERSON in read(recordings).subjects


def test_a_store_without_an_index_is_deleted_unless_it_is_being_written(recordings, stores, forget):
    store, partial = read(recordings), stores / "folder-0123456789abcdef.partial"
    partial.mkdir()
    np.save(partial / "coordinates.npy", np.zeros(3))
    with FileLock(stores / "folder-0123456789abcdef.lock"):
        done = forget(PERSON, "--yes")
    assert (done.returncode, partial.exists(), store.folder.exists()) == (1, True, False)
    assert "Another process is writing" in done.stderr
    assert (forget(PERSON, "--yes").returncode, partial.exists()) == (0, False)


def test_a_mistyped_id_or_folder_deletes_nothing(recordings, forget):
    store = read(recordings)
    done = forget(f"{PERSON}0", "--yes")
    assert done.returncode == 0
    assert f"Similar ids are '{PERSON}'" in done.stdout
    assert "is not a folder" in forget(PERSON, "absent", "--yes").stderr
    assert "--subject is empty" in forget(" ", "--yes").stderr
    assert store.verify()


@pytest.mark.parametrize(
    ("wanted", "subject", "site", "matches"),
    [
        ("07", "north-07", "north", True),
        ("north-07", "07", "North", True),
        ("north-07", "south-07", "south", False),
        ("07", "north-07", "", False),
        ("7", "07", "", False),
        ("north-", "", "north", False),
    ],
)
def test_an_id_matches_with_or_without_its_site(wanted, subject, site, matches):
    assert is_subject(wanted, subject, site) == matches


def test_runs_are_listed_wherever_they_are_and_without_their_data(recordings, tmp_path, stores, forget):
    def train(name, data, settings=None):
        return str(simulate(recordings / data, tmp_path / name, "fedavg", settings, rounds=1).path)

    trained = train("trained", "")
    started = train("started", "ward9", {"model.init_from": trained})
    train("unrelated", "ward9")
    shutil.rmtree(recordings), shutil.rmtree(stores)
    done = forget(PERSON)
    assert [listed(done, heading) for heading in (TRAINED, MAYBE, SCORED)] == [
        {trained, started},
        set(),
        set(),
    ]
    assert "must be trained again" in done.stdout
    done = forget(f"{SECRET}-north-test0")
    assert [listed(done, heading) for heading in (TRAINED, MAYBE, SCORED)] == [set(), set(), {trained}]

    (tmp_path / "unrelated" / "setup.json").write_text("{")
    shutil.rmtree(trained)
    assert listed(forget(PERSON), MAYBE) == {started, str(tmp_path / "unrelated")}


@pytest.mark.slow
def test_a_sites_folder_is_searched_for_its_runs_and_its_own_cache(recordings, tmp_path, monkeypatch, forget):
    site = tmp_path / "federation" / "north"
    with monkeypatch.context() as patch:
        patch.setenv("FEDGRAPH_CACHE", str(site / "cache"))
        federation = Federation(site.parent, recordings)
        federation.serve("fedavg", rounds=1)
    runs = {str(federation.site_run(name)) for name in federation.sites} | {str(federation.out)}
    assert listed(forget(PERSON, site.parent), TRAINED) == runs
    assert listed(forget(PERSON, federation.out), MAYBE) == {str(federation.out)}
    done = forget(PERSON, site, "--yes")
    assert listed(done, TRAINED) == {str(federation.site_run("north"))}
    assert "Tell the coordinator" in done.stdout
    assert files_with(PERSON.encode(), site / "cache") == []


@pytest.mark.slow
def test_the_stores_and_runs_of_the_first_release(tmp_path, forget):
    stored = unpack(
        RELEASES[0] / "federation.tar.xz", unpack(RELEASES[0] / "stored.tar.xz", tmp_path / "old")
    )
    run, site = stored / "runs" / "fedavg-stgat", stored / "federation" / "north"
    (finished,), (interrupted,) = (site.glob(f"runs/{method}-*") for method in ("apfl", "ditto"))
    index_file = read(stored / "clips", None).folder / "index.json"
    index = json.loads(index_file.read_text())
    del index["checksums"], index["originals"]
    index_file.write_text(json.dumps(index | {"format_version": 1, "notices": ["a warning was text"]}))

    assert listed(forget("north-test", run, site), SCORED) >= {str(run), str(finished)}
    assert listed(forget("south-first", run, site), TRAINED) == {str(run)}
    done = forget("north-first", run, site, "--yes")
    assert listed(done, TRAINED) >= {str(run), str(finished)}
    assert str(interrupted) in listed(done, TRAINED) | listed(done, MAYBE)
    assert not index_file.parent.exists()
    # Without the store, only the people who were held out can be ruled out.
    assert listed(forget("south-first", run), MAYBE) == {str(run)}
    assert listed(forget("south-test", run), SCORED) == {str(run)}
