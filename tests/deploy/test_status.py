import json

import pytest

from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.deploy.provisioning.initialise import create_federation
from fedgraph.privacy.accounting import epsilon_of, noise_multiplier
from tests.deploy.clinics import CLASSES, CrashError, step_of


def test_both_sides_give_the_round_and_the_budget_of_a_run_that_stopped(federation, cli, tmp_path):
    def crash(site, message):
        if step_of(message) == ("train", 3):
            raise CrashError
        return 0

    federation.classes, federation.network.delay = CLASSES, crash
    federation.ask_for("north", epsilon=10)
    with pytest.raises(CrashError):
        federation.serve("fedavg", {"privacy.epsilon": 8})
    coordinator, _ = create_federation(tmp_path / "study", ["north", "late"], "127.0.0.1:8443")
    coordinator.status.update(run=str(federation.out), connected=["north"], last_heard={"north": 86400})

    spent = pytest.approx(epsilon_of([noise_multiplier(8, 1e-5, 3)] * 2, 1e-5))
    for path, limit in ((tmp_path / "north", 10), (coordinator.path, 8)):
        status = json.loads(cli("federation", "status", path, "--json").stdout)
        assert [status["run"][key] for key in ("round", "rounds", "finished")] == [2, 3, False]
        assert status["privacy"] == {"spent": spent, "epsilon": limit, "delta": 1e-5, "unit": "subject"}
        assert "2 of 3 rounds done" in cli("federation", "status", path).stdout
    # What a killed `serve` noted last is not shown as a connection.
    assert status["sites"] == [
        {"name": "north", "connected": False, "last_heard": "1970-01-02T00:00:00+00:00", "in_run": True},
        {"name": "late", "connected": False, "last_heard": None, "in_run": False},
    ]
    with SiteFolder(tmp_path / "north").locked():
        assert json.loads(cli("federation", "status", tmp_path / "north", "--json").stdout)["running"]


def test_another_folder_is_refused(cli, tmp_path):
    done = cli("federation", "status", tmp_path)
    assert (done.returncode, "has no coordinator.yaml or site.yaml" in done.stderr) == (2, True)
