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
