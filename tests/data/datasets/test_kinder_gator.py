import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.datasets.kinder_gator import SITES
from fedgraph.data.federated import load_federated_data
from fedgraph.errors import InputError
from tests.data.stores import write_files, zipped

HEADER = "Timestamp,HipCenterX,HipCenterY,HipCenterZ,...,User-ID,Action,"


def load(path, **settings):
    return load_federated_data(DataConfig("kinder-gator", str(path), **settings), 0)


def csv(*values):
    """Rows of joints at these depths. Zero makes every number zero."""
    poses = ["".join(f"{joint / 9},-1.5,{z}," if z else "0,0,0," for joint in range(20)) for z in values]
    rows = [f"{33 * frame}.5,{pose}106,Bow," for frame, pose in enumerate(poses)]
    return "\r\n".join([HEADER, *rows]).encode()


def subjects(data, side):
    return {client.name: sorted(set(data.store.subjects[getattr(client, side)])) for client in data.clients}


FILES = {
    f"Kinder_Gator_dataset/{group}/POSE-p{subject}_{order}-{motion}-14553.csv": csv(
        3, 0, 3 + order / 1000 + int(subject) / 1e4
    )
    for group, train, test in SITES.values()
    for subject in (*train, *test)
    for order, motion in ((10, "Bow"), (53, "Throw-a-ball-"))
}


def test_the_zip_its_folder_and_both_together_give_the_same_store(tmp_path):
    write_files(tmp_path, FILES | {"download.zip": zipped(FILES | {"videos/p106.mp4": b"x"})})
    stores = [load(tmp_path / path).store for path in ("", "download.zip", "Kinder_Gator_dataset")]
    assert len({store.fingerprint for store in stores}) == 1
    store = stores[0]
    assert (len(store), store.layout.name) == (40, "ucla20")
    assert {store.classes[label] for label in store.labels} == {"bow", "throw_a_ball"}
    assert (store.subjects[1], store.sites[1], store.tag("age_group")[1]) == ("103", "older", "child")
    assert store.clip(1)[0, :, 19, 2].tolist() == pytest.approx([3, 3.03165, 3.0633])


def test_each_validation_fold_scores_one_training_subject_of_every_site(tmp_path):
    write_files(tmp_path, FILES)
    for fold in range(3):
        data = load(tmp_path, validation=True, fold=fold)
        assert subjects(data, "test") == {site: [train[fold]] for site, (_, train, _) in SITES.items()}
        assert subjects(data, "train")["younger"] == sorted(
            {"106", "337", "595"} - {SITES["younger"][1][fold]}
        )
    with pytest.raises(InputError, match="has the validation folds 0 to 2"):
        load(tmp_path, validation=True, fold=3)
    six = load(tmp_path, validation=True, folds=6, fold=3)
    assert sum(map(len, subjects(six, "test").values())) == 2


def test_bad_files_are_skipped_and_a_wrong_folder_is_an_error(tmp_path):
    bad = {"01-Bow": b"", "02-Bow": csv(1, 2)[:-40], "03-Yawn": csv(1)}
    write_files(tmp_path, FILES | {f"POSE-p106_{name}-1.csv": content for name, content in bad.items()})
    reasons = [clip.reason for clip in load(tmp_path).store.skipped]
    assert [reason[:13] for reason in reasons] == ["it lacks the ", "it is cut off", "its subject o"]
    with pytest.raises(InputError, match=r"holds no Kinder-Gator clips .*jainlab"):
        load(write_files(tmp_path / "other", {"notes.csv": b"a,b"}))


@pytest.mark.slow
def test_the_protocol_on_the_real_recordings(real_data):
    data = load(real_data / "kinder-gator")
    store = data.store
    assert (len(store), len(set(store.labels)), store.skipped, store.notices) == (1159, 58, [], [])
    assert [sum(len(getattr(client, side)) for client in data.clients) for side in ("train", "test")] == [
        695,
        464,
    ]
    assert subjects(data, "test") == {
        "graduates": ["888", "934"],
        "older": ["169", "644"],
        "students": ["577", "734"],
        "younger": ["290", "342"],
    }
    assert np.percentile(store.shapes[:, 1], [0, 100]).tolist() == [50, 525]
    assert ["/Children/" in source for source in store.sources] == list(store.tag("age_group") == "child")
    assert sum(len(c.train) > 0 for c in load(real_data / "kinder-gator", clients_by="subject").clients) == 12
