import pytest

from tests.deploy.clinics import Federation, simulate, write_recordings


@pytest.fixture(scope="session")
def recordings(tmp_path_factory):
    return write_recordings(tmp_path_factory.mktemp("clinics"))


@pytest.fixture(scope="session")
def simulated_apfl(recordings, tmp_path_factory):
    return simulate(recordings, tmp_path_factory.mktemp("simulation") / "run", "apfl")


@pytest.fixture
def federation(tmp_path, recordings):
    return Federation(tmp_path, recordings)
