import pytest

from fedgraph.errors import RunError

pytestmark = pytest.mark.flower


def test_a_flower_command_that_hangs_ends_the_start(tmp_path, monkeypatch):
    from fedgraph.deploy.flower import superlink

    program = tmp_path / "flwr"
    program.write_text("#!/bin/sh\nexec /bin/sleep 60\n")
    program.chmod(0o755)
    monkeypatch.setattr(superlink, "_START_SECONDS", 0.2)
    with pytest.raises(RunError, match=r"`flwr run .*` had no answer in 0\.2 s"):
        superlink._flwr({"PATH": str(tmp_path)}, "run")


def test_the_app_imports_the_relays_by_the_path_that_every_release_has():
    from fedgraph.deploy.flower import relays, superlink

    source, app = superlink._APP_FILES["fedgraph_relay.py"], {}
    assert source.startswith("from fedgraph.sites.flower import relays\n")
    exec(source, app)
    assert (app["server_app"], app["client_app"]) == (relays.server_app, relays.client_app)
