import pytest

from benchmarks.fedavg_round import CPU, OurRounds, plain_round, with_eager_twin
from fedgraph.config import load_config
from fedgraph.runs.experiment import Experiment


@pytest.mark.slow
def test_the_plain_loop_does_the_same_work(tmp_path):
    settings = {"preprocess.frames": 4, "train.lr": 0.002}
    settings |= {"model.architecture.heads": 4, "model.architecture.joint_embedding": True}
    config = load_config(None, settings, method="fedavg", dataset="demo", model="stgat", rounds=3)
    experiment, twin = with_eager_twin(Experiment.prepare(config, CPU))
    rounds = OurRounds(experiment, tmp_path)
    for number in (1, 2):
        ours, outside = rounds.play(number)
        plain = plain_round(twin, experiment, number)
        assert ours.loss == pytest.approx(plain.loss, rel=1e-3)
        assert ours.accuracy == pytest.approx(plain.accuracy, abs=0.02)
        assert 0 < outside < 1
