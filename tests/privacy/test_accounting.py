import math
import subprocess
import sys

import pytest
from scipy.stats import norm

from fedgraph.privacy.accounting import epsilon_of, noise_multiplier


def closed_form_delta(epsilon, multipliers):
    """Theorem 8 of Balle and Wang (arXiv:1805.06530), for the one Gaussian that the releases compose to."""
    mu = math.sqrt(sum(each**-2 for each in multipliers))
    return norm.cdf(mu / 2 - epsilon / mu) - math.exp(epsilon + norm.logcdf(-mu / 2 - epsilon / mu))


@pytest.mark.parametrize("epsilon", [0.01, 1, 8, 400])
@pytest.mark.parametrize("delta", [1e-12, 1e-5, 0.1])
@pytest.mark.parametrize("rounds", [1, 20, 1000])
def test_the_noise_is_enough_and_no_more(epsilon, delta, rounds):
    sigma = noise_multiplier(epsilon, delta, rounds)
    assert closed_form_delta(epsilon, [sigma] * rounds) <= delta
    assert closed_form_delta(epsilon, [sigma - 2e-4] * rounds) > delta


def test_unequal_releases_compose():
    multipliers = [3.0] * 10 + [1.5] * 2
    assert closed_form_delta(epsilon_of(multipliers, 1e-5), multipliers) == pytest.approx(1e-5, rel=1e-6)
    assert (epsilon_of([], 1e-5), epsilon_of([3.0, 0.0], 1e-5)) == (0, math.inf)


def test_another_accountant_agrees():
    sigma = noise_multiplier(8, 1e-5, 24)
    from opacus.accountants.analysis import rdp

    orders = [1 + step / 10 for step in range(1, 200)]
    curve = rdp.compute_rdp(q=1, noise_multiplier=sigma, steps=24, orders=orders)
    # Rényi accounting is an upper bound, and a little loose.
    assert 8 < rdp.get_privacy_spent(orders=orders, rdp=curve, delta=1e-5)[0] < 8.8
    assert sigma == pytest.approx(2.94, abs=0.005)


@pytest.mark.slow
def test_opacus_is_loaded_only_when_needed_and_leaves_logging_alone():
    script = (
        "import logging, sys, fedgraph.api, fedgraph.privacy.accounting as accounting\n"
        "assert 'opacus' not in sys.modules\n"
        "accounting.noise_multiplier(8, 1e-5, 20)\n"
        "assert 'opacus' in sys.modules and not logging.root.handlers"
    )
    subprocess.run([sys.executable, "-c", script], check=True, timeout=300)
