"""What is agreed, or refused, before round 1."""

import shutil

import numpy as np
import pytest

from fedgraph.deploy.coordinator.resolution import union_of_classes
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.site.join import finish_site, prepare_site
from fedgraph.errors import InputError
from fedgraph.federation.payload import decode, encode
from fedgraph.runs.saved_run import SavedRun
from fedgraph.skeleton import get_layout
from tests.deploy.clinics import DEADLINE, Federation, step_of
from tests.prediction.clinic import write_clinic

# As many joints as the toy model takes.
LIMBS = list(
    get_layout("ntu25").joints[:11] + get_layout("ntu25").joints[12:15] + get_layout("ntu25").joints[16:19]
)


def test_another_layout_is_explained_to_both_sides(federation, recordings, tmp_path):
    kinect = shutil.copytree(recordings / "north", tmp_path / "kinect")
    for clip in kinect.glob("*.npy"):
        np.save(clip, np.random.default_rng(0).normal(size=(8, 25, 3)))
    federation.join("north", data=kinect, layout="ntu25")
    explanation = (
        r"its layout is 'ntu25' \(25 joints\), and that of 'ward9' is 'coco17' \(17 joints\); it lacks"
    )
    with pytest.raises(InputError, match=f"north: {explanation}"):
        federation.serve("fedavg")
    with pytest.raises(InputError, match=explanation):
        finish_site(federation.sites["north"])
    assert federation.sites["ward9"].outcome is None
    assert not federation.out.exists()


def test_another_version_is_explained_to_the_coordinator(federation):
    federation.network.tamper = lambda site, message, answer: (
        encode(decode(answer) | {"version": "0.0.1"}) if site == "ward9" else answer
    )
    with pytest.raises(InputError, match=r"ward9: it runs fedgraph 0\.0\.1, and the coordinator"):
        federation.serve("fedavg")


def test_another_version_is_explained_to_the_site(federation):
    site = federation.sites["north"]
    answer = decode(site.answer(encode({"version": "9.0", "kind": "something new"})))
    assert set(answer) == {"version", "failure"}
    with pytest.raises(InputError, match=r"The coordinator runs fedgraph 9\.0, and this site"):
        finish_site(site)


def test_the_deadline_for_the_start_runs_from_the_quorum(federation):
    federation.network.away = {"ward9": 10 * DEADLINE, "north": 11 * DEADLINE - 5}
    assert len(federation.serve("fedavg", rounds=1).summary["clients"]) == 3


def test_a_site_that_misses_the_enrolment_joins_later(federation):
    federation.network.away = {"north": DEADLINE + 10}
    federation.network.delay = lambda site, message: 20 if step_of(message) == ("train", 1) else 0
    summary = federation.serve("fedavg").summary
    assert [client["name"] for client in summary["clients"]] == ["ward9", "ward10", "north"]
    assert finish_site(federation.sites["north"]).summary["model_digest"]


def test_a_site_splits_its_own_clips_and_its_own_choice_wins(federation, recordings, tmp_path):
    for name in ("north", "ward9"):
        unsplit = shutil.copytree(recordings / name, tmp_path / "unsplit" / name)
        rows = (unsplit / "clips.csv").read_text().splitlines()
        (unsplit / "clips.csv").write_text("\n".join(row.rpartition(",")[0] for row in rows))
        federation.join(name, data=unsplit, split="subject" if name == "north" else None)
    summary = federation.serve("fedavg", rounds=1, split="random").summary
    splits = {name: SavedRun(federation.site_run(name)).summary["split"] for name in federation.sites}
    assert splits == {"north": "subject", "ward9": "random", "ward10": "fixed"}
    assert summary["split"] == "random"


def test_classes_are_matched_as_in_one_manifest():
    assert union_of_classes([["b", "a"], ["b", "a"]]) == ["b", "a"]
    assert union_of_classes([["Wave", "step 10"], ["step 9", "wave"]]) == ["step 9", "step 10", "Wave"]


@pytest.mark.parametrize(
    ("method", "options", "message"),
    [
        ("centralized", {}, "pools all clips"),
        ("fedavg", {"quorum": 4}, "A quorum of 4 cannot be had from 3 sites"),
        ("fedavg", {"settings": {"data.path": "here"}}, "each site names its own data"),
        ("fedavg", {"settings": {"method.mu": 1}}, "method.mu"),
        (None, {}, "fedgraph federation serve"),
    ],
)
def test_wrong_options_are_refused_before_any_site_is_asked(federation, method, options, message):
    with pytest.raises(InputError, match=message):
        federation.serve(method, **options)
    assert not federation.network.traffic


def test_a_simulation_is_not_resumed_as_a_federation(federation, simulated_apfl):
    with pytest.raises(InputError, match="not a coordinator's run"):
        federation.serve("apfl", out=simulated_apfl.path, resume=True)


def test_a_site_does_not_write_over_another_run(federation, simulated_apfl):
    federation.join("north", out=simulated_apfl.path)
    federation.serve("fedavg", rounds=1)
    with pytest.raises(InputError, match="holds another run"):
        finish_site(federation.sites["north"])
    assert SavedRun(simulated_apfl.path).summary == simulated_apfl.summary


def test_a_site_names_its_data_in_its_own_file(federation, recordings):
    folder = SiteFolder(federation.folder / "north")
    with pytest.raises(InputError, match="No data was named"):
        prepare_site(folder)
    with pytest.raises(InputError, match=r"train\.lr is for the coordinator"):
        prepare_site(folder, ["train.lr=1"])
    shutil.copytree(recordings / "north", folder.path / "clips")
    with folder.settings_file.open("a") as file:
        file.write("\ndata: {dataset: folder, path: clips, layout: coco17, split: null}")
    federation.sites["north"] = prepare_site(SiteFolder(folder.path))
    assert federation.serve("fedavg", rounds=1).summary["clients"][0]["train_clips"] == 6


def test_an_upside_down_site_is_named_from_round_numbers_and_can_mend_its_manifest(tmp_path, caplog):
    for site, factors in (("north", 1), ("south", (-1, -1, 1))):
        write_clinic(tmp_path / site, joints=get_layout("ntu25").indices(LIMBS))
        for clip in (tmp_path / site).glob("*.npy"):
            np.save(clip, np.load(clip)[::8] * factors)
    layout = tmp_path / "limbs.yaml"
    layout.write_text(f"joints: {LIMBS}\nbones: {[[0, joint] for joint in range(1, len(LIMBS))]}")

    def warnings(name):
        caplog.clear()
        federation = Federation(tmp_path / name, tmp_path, ["north", "south"], layout=layout)
        federation.serve("fedavg", rounds=1)
        sent = decode(federation.network.traffic[0][2])["profile"]["bodies"]
        assert all(value == round(value, 1) for value in (*sent["direction"], *sent["lengths"].values()))
        assert not sent["spread"]
        return caplog.text

    assert "The site 'south' has bodies that point along -y" in warnings("first")
    assert "write -y in the manifest's `up` column" in caplog.text
    manifest = tmp_path / "south" / "clips.csv"
    manifest.write_text(manifest.read_text().replace("\n", ",-y\n").replace("-y", "up", 1) + ",-y")
    assert "point along" not in warnings("second")
