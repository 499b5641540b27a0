"""Uncut recordings train alike at real sites and in a simulation."""

import pytest

from fedgraph.methods.registry import METHODS
from fedgraph.runs.saved_run import SavedRun
from tests.data.visits import write_visits
from tests.deploy.clinics import Federation, simulate

SLOW = [name for name, each in METHODS.items() if not each.pools_data and name != "fedavg"]


@pytest.fixture(scope="module")
def visits(tmp_path_factory):
    """The south's ranges are shorter, so the sites differ in their default window."""
    folder = write_visits(tmp_path_factory.mktemp("visits"))
    for manifest in (folder / "clips.csv", folder / "south" / "clips.csv"):
        rows = manifest.read_text().splitlines()
        kept = [row for row in rows if "north" in row or "20s" in row or row is rows[0]]
        manifest.write_text("\n".join(kept))
    return folder


@pytest.mark.parametrize("method", ["fedavg", *(pytest.param(name, marks=pytest.mark.slow) for name in SLOW)])
def test_sites_end_as_their_simulation(visits, tmp_path, method):
    settings = {"data.background": True}
    simulated = simulate(visits, tmp_path / "simulation", method, settings)
    federation = Federation(tmp_path, visits, names=("north", "south"))
    assert federation.serve(method, settings).summary["model_digest"] == simulated.summary["model_digest"]
    own = SavedRun(federation.site_run("south"))
    assert (own.classes, own.config.preprocess.window) == (["arm", "background", "leg"], 2)
