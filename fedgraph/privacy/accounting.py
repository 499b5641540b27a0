"""Converts between noise and ε, with Opacus's accountant for Gaussian differential privacy.

Releases with noise multipliers σ₁, σ₂, … compose exactly to one with 1/σ² = Σ 1/σᵢ² (Dong, Roth and Su,
arXiv:1905.02383). Every unit is in every release, so no amplification by sampling is claimed.
"""

import logging
import math
from collections.abc import Iterable
from functools import cache
from types import ModuleType

from fedgraph.config.privacy import EPSILONS


@cache
def noise_multiplier(epsilon: float, delta: float, releases: int) -> float:
    """The least σ, rounded up to four decimals, at which so many releases are (ε, δ)-private."""
    from scipy.optimize import brentq

    mu = brentq(lambda mu: _accountant().delta_eps_mu(eps=epsilon, mu=mu) - delta, 1e-6, 100, xtol=1e-18)
    return math.ceil(1e4 * math.sqrt(releases) / mu) / 1e4


def epsilon_of(multipliers: Iterable[float], delta: float) -> float:
    """The ε of releases with these multipliers. It is infinite beyond the accountant's range."""
    mu = math.sqrt(sum(multiplier**-2 if multiplier else math.inf for multiplier in multipliers))
    if mu == 0 or _accountant().delta_eps_mu(eps=0, mu=mu) <= delta:
        return 0.0
    if _accountant().delta_eps_mu(eps=EPSILONS[1], mu=mu) > delta:
        return math.inf
    return float(_accountant().eps_from_mu(mu=mu, delta=delta))


@cache
def _accountant() -> ModuleType:
    # Importing Opacus calls `logging.basicConfig`, which does nothing while the root logger has a handler.
    placeholder = logging.NullHandler()
    logging.root.addHandler(placeholder)
    try:
        from opacus.accountants.analysis import gdp
    finally:
        logging.root.removeHandler(placeholder)
    return gdp
