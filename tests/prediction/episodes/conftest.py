import pytest

from tests.data.visits import write_visits
from tests.deploy.clinics import simulate


@pytest.fixture(scope="session")
def visits(tmp_path_factory):
    return write_visits(tmp_path_factory.mktemp("visits"))


@pytest.fixture(scope="session")
def run(visits, tmp_path_factory):
    settings = {"data.background": True, "preprocess.normalise": "scale", "preprocess.window": 1}
    settings |= {"preprocess.frames": 4, "model.architecture.width": 16, "train.local_epochs": 6}
    settings |= {"train.warmup_rounds": 0, "federation.score_every": 6, "federation.calibrate": True}
    out = tmp_path_factory.mktemp("runs") / "run"
    return simulate(visits, out, "fedavg", settings, model="tcn", rounds=6).path
