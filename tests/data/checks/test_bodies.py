import numpy as np
import pytest

from fedgraph.config.data import DataConfig
from fedgraph.data.checks.bodies import Bodies, check_clip, check_sites, evenly_spaced
from fedgraph.data.federated import load_federated_data
from fedgraph.skeleton import get_layout
from tests.data.recordings import assert_same
from tests.prediction.clinic import LABELS, perform

Z_UP = np.array([[1, 0, 0], [0, 0, 1], [0, -1, 0]])


def study(folder, change, columns="", cells="", odd="b", layout="ntu25", base=lambda clip: clip):
    """Sites a and b, of which `odd` has changed clips and its own cells in the further columns."""
    folder.mkdir(exist_ok=True)
    rows = [f"path,label,subject,site,{columns}"]
    for subject, site in enumerate("aabb"):
        for label in LABELS:
            clip = base(perform(label, subject)[::4])
            np.save(folder / f"{subject}{label}.npy", change(clip) if site == odd else clip)
            rows.append(f"{subject}{label}.npy,{label},{subject},{site},{cells if site == odd else ''}")
    (folder / "clips.csv").write_text("\n".join(rows))
    return load_federated_data(DataConfig("folder", str(folder), layout), seed=0)


@pytest.mark.parametrize("odd", "ab")
@pytest.mark.parametrize(
    ("change", "kind", "column", "cell"),
    [
        (lambda clip: clip * (-1, -1, 1), "up_axis", "up", "-y"),
        (lambda clip: clip @ Z_UP, "up_axis", "up", "z"),
        (lambda clip: clip * 1000, "units", "length_unit", "mm"),
        (lambda clip: clip * 100, "units", "length_unit", "cm"),
    ],
)
def test_the_odd_site_is_named_once_and_the_remedy_restores_its_clips(
    tmp_path, odd, change, kind, column, cell
):
    (notice,) = study(tmp_path, change, odd=odd).notices
    assert notice.kind == kind
    assert notice.message.startswith(f"The site '{odd}' has")
    assert f"write {cell} in the manifest's `{column}` column" in notice.message
    mended, clean = study(tmp_path, change, column, cell, odd), study(tmp_path / "clean", lambda clip: clip)
    assert mended.notices == clean.notices == []
    assert mended.layout == clean.layout
    for index in range(8):
        assert_same(mended.store.clip(index), clean.store.clip(index))


def test_fractions_of_a_picture_distort_a_site_until_its_size_is_given(tmp_path):
    layout = get_layout("ntu25").to_dict() | {"up": "-y"}
    (tmp_path / "picture.yaml").write_text(str(layout).replace("(", "[").replace(")", "]"))
    options = {
        "layout": str(tmp_path / "picture.yaml"),
        "base": lambda clip: (360, 640) - 120 * clip[..., :2],
    }

    def fractions(clip):
        return clip / (720, 1280)

    notices = study(tmp_path, fractions, **options).notices
    about_site = {n.kind: n.message for n in notices if n.message.startswith("The site 'b'")}
    assert set(about_site) == {"units", "proportions"}
    assert "`width` and `height`" in about_site["proportions"]
    assert study(tmp_path, fractions, "width,height", "720,1280", **options).notices == []


def test_without_sites_subjects_are_compared(tmp_path):
    study(tmp_path, lambda clip: clip)
    manifest = tmp_path / "clips.csv"
    manifest.write_text(manifest.read_text().replace("site", "room"))
    for label in LABELS:
        np.save(tmp_path / f"2{label}.npy", perform(label, 2) * 1000)
    (notice,) = load_federated_data(DataConfig("folder", str(tmp_path), "ntu25"), seed=0).notices
    assert notice.message.startswith("The subject '2' has another unit")


def test_joints_without_a_torso_are_not_measured():
    layout = get_layout("ntu25")
    assert Bodies.measure([np.full((1, 4, 25, 3), np.nan)], layout) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    ("dataset", "tag"), [("irds", "site"), ("kinder-gator", "site"), ("nw-ucla", "camera")]
)
def test_real_sites_subjects_and_held_out_clips_raise_no_false_alarm(real_data, dataset, tag):
    data = load_federated_data(DataConfig(dataset, str(real_data / dataset)), seed=0)
    store = data.store
    for noun, names, count in (("site", store.tag(tag), 48), ("subject", store.subjects, 6)):
        clips = {name: evenly_spaced(np.flatnonzero(names == name), count) for name in set(names)}
        groups = {name: Bodies.measure(map(store.clip, each), store.layout) for name, each in clips.items()}
        assert list(check_sites(groups, dict.fromkeys(groups, "y"), noun)) == []
    trained, test = data.bodies(), np.concatenate([client.test for client in data.clients])
    alarms = [notice for at in test for notice in check_clip(store.clip(at), store.layout, "", "y", trained)]
    assert len(alarms) <= 1  # In one clip of NW-UCLA, the legs have little over half their usual length.
