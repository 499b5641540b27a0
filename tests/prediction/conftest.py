import pytest

from tests.prediction.clinic import write_clinic
from tests.runs.quick import quick_run


@pytest.fixture(scope="session")
def clinic(tmp_path_factory):
    return write_clinic(tmp_path_factory.mktemp("clinic"))


@pytest.fixture(scope="session")
def trained(clinic, tmp_path_factory):
    """A personalised run on the clinic's folder, with preprocessing that is not the default."""
    settings = {"train.batch_size": 8, "train.local_epochs": 5, "train.lr": 0.02, "train.warmup_rounds": 0}
    settings |= {"preprocess.normalise": "facing", "federation.calibrate": True}
    options = {"dataset": "folder", "data": clinic, "layout": "ntu25", "rounds": 10}
    return quick_run(tmp_path_factory.mktemp("runs") / "apfl", "apfl", settings, **options)
