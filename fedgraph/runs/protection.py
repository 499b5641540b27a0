"""Wraps a run's method as its `privacy` section asks."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace

from fedgraph.config import RunConfig
from fedgraph.federation.aggregation import SumMethod
from fedgraph.federation.method import Method
from fedgraph.paths import cache_dir
from fedgraph.privacy.coverage import check_privacy
from fedgraph.privacy.differential import DifferentiallyPrivate
from fedgraph.privacy.fixed_point_sums import FixedPointSums
from fedgraph.privacy.noise import NoiseSource, SecretNoise, SeededNoise
from fedgraph.runs.differences import config_facts


def protected(
    method: Method,
    config: RunConfig,
    fingerprints: Mapping[str, str],
    noise: NoiseSource | None,
    clients_of: Mapping[str, int] | None,
) -> Method:
    """What stands in for the method, or the method itself."""
    privacy = config.privacy
    if not (privacy.differential or privacy.secure_aggregation):
        return method
    check_privacy(config)
    assert isinstance(method, SumMethod)
    if not privacy.differential:
        return FixedPointSums(method)
    if noise is None:
        # A simulation may choose its threads only after it is assembled, and its workers must still agree.
        config = replace(config, threads=None)
        noise = _simulated_noise(config, fingerprints)
    context = json.dumps(config_facts(asdict(config)), sort_keys=True)
    return DifferentiallyPrivate(method, privacy, noise, context, clients_of)


def _simulated_noise(config: RunConfig, fingerprints: Mapping[str, str]) -> NoiseSource:
    """The key is the user's and not the run's, so that resuming and workers repeat a run on this machine."""
    if config.privacy.noise_from_seed:
        return SeededNoise(config.seed)
    return SecretNoise(cache_dir("privacy") / "noise.key", json.dumps(dict(fingerprints), sort_keys=True))
