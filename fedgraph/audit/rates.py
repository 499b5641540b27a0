"""How well scores tell members from others, with 95% intervals that hold for few subjects."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq
from scipy.stats import binomtest, mannwhitneyu, norm

_Z = float(norm.ppf(0.975))
_TINY = 1e-12


@dataclass(frozen=True)
class Estimate:
    value: float
    interval: tuple[float, float]


def auc(members: Sequence[float], others: Sequence[float]) -> Estimate:
    """The chance that a member scores higher than another subject, with Newcombe's score interval.

    The interval (Statistics in Medicine 25:559, 2006) holds each θ with |θ − AUC| ≤ z·√V(θ), where

        V(θ) = θ(1 − θ) · [1 + ((m + n)/2 − 1) · ((1 − θ)/(2 − θ) + θ/(1 + θ))] / (mn).

    A bootstrap's interval would shrink to a point when the few subjects happen to be told apart perfectly.
    """
    pairs, size = len(members) * len(others), (len(members) + len(others)) / 2
    value = float(mannwhitneyu(members, others, method="asymptotic").statistic / pairs)

    def margin(theta: float) -> float:
        spread = 1 + (size - 1) * ((1 - theta) / (2 - theta) + theta / (1 + theta))
        return _Z * math.sqrt(theta * (1 - theta) * spread / pairs)

    low = brentq(lambda theta: theta + margin(theta) - value, 0, 1 - _TINY) if value > 0 else 0.0
    high = brentq(lambda theta: theta - margin(theta) - value, _TINY, 1) if value < 1 else 1.0
    return Estimate(value, (float(low), float(high)))


def rates_at(members: Sequence[float], others: Sequence[float], most: float) -> tuple[Estimate, Estimate]:
    """The rates of true and false positives, at the lowest threshold with at most `most` of the latter."""
    threshold = sorted(others, reverse=True)[int(most * len(others))]
    return _share_above(members, threshold), _share_above(others, threshold)


def _share_above(scores: Sequence[float], threshold: float) -> Estimate:
    test = binomtest(int((np.array(scores) > threshold).sum()), len(scores))
    low, high = test.proportion_ci(method="exact")
    return Estimate(float(test.statistic), (float(low), float(high)))
