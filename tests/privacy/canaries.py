"""An audit of the mechanism in one run (Steinke, Nasr and Jagielski, 2023)."""

import math
from dataclasses import replace

import numpy as np
from scipy import stats
from torch import nn

from fedgraph.config.privacy import PrivacyConfig
from fedgraph.methods.fedavg import FedAvg
from fedgraph.privacy.differential import DifferentiallyPrivate
from fedgraph.privacy.noise import SeededNoise
from fedgraph.privacy.wrapper import VECTOR
from fedgraph.training.task import Task
from tests.federation.toy import RECIPE
from tests.privacy.checks import replies
from tests.privacy.toy import person

CANARIES, GUESSES = 1000, 200


class Axes(nn.Module):
    def __init__(self):
        super().__init__()
        self.classifier = nn.Linear(CANARIES, 1, bias=False)


class Canaries(FedAvg):
    """The update of subject i is a large step along axis i."""

    def train(self, trainer, message, state):
        weight = message["model"]["classifier.weight"].clone()
        weight[0, int(trainer.data.subjects[trainer.labelled[0]])] += 1000
        return {"model": {"classifier.weight": weight}}, state


def measured_epsilon(epsilon):
    """A 99% lower bound on ε, with δ taken as 0, from guessing which canaries a coin included."""
    method = Canaries(Canaries.Settings(), Task(Axes, replace(RECIPE, rounds=1), seed=0))
    method = DifferentiallyPrivate(method, PrivacyConfig(epsilon, clip_norm=1.0), SeededNoise(0))
    included = np.random.default_rng(0).random(CANARIES) < 0.5
    (reply,) = replies(method, {str(at): person(0, 1) for at in np.flatnonzero(included)}, rounds=1)
    order = reply[VECTOR].argsort().numpy()
    right = included[order[-GUESSES // 2 :]].sum() + (~included[order[: GUESSES // 2]]).sum()
    share = stats.binomtest(int(right), GUESSES, alternative="greater").proportion_ci(0.99).low
    return math.log(share / (1 - share))
