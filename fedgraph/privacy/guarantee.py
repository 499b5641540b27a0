"""What a run promises, as figures and in sentences that a data-protection officer can read."""

import math
from statistics import NormalDist
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.privacy.accounting import epsilon_of, noise_multiplier

#: The share of false alarms at which a membership test's hits are counted.
FALSE_POSITIVE_RATE = 0.01


def privacy_figures(config: RunConfig) -> dict[str, Any] | None:
    """The `privacy` of `summary.json`."""
    privacy = config.privacy
    if not privacy.differential:
        return None
    figures = {"unit": privacy.unit, "epsilon": privacy.epsilon, "delta": privacy.delta}
    return figures | {"noise_multiplier": _multiplier(config)}


def membership_limits(config: RunConfig) -> tuple[float, float]:
    """The highest AUC of any test for one unit's membership, and its highest rate of true positives.

    The run is as private as telling 𝒩(0, 1) from 𝒩(μ, 1), with μ = √rounds / σ.
    """
    mu, normal = math.sqrt(config.train.rounds) / _multiplier(config), NormalDist()
    return normal.cdf(mu / math.sqrt(2)), normal.cdf(mu + normal.inv_cdf(FALSE_POSITIVE_RATE))


def privacy_statement(
    config: RunConfig, *, real_sites: bool, pretrained: bool, general_model: bool
) -> list[str]:
    """The guarantee, then its limits. A run without privacy settings has none."""
    privacy = config.privacy
    if privacy.differential and privacy.noise_from_seed:
        return [
            "This run has no privacy guarantee, because its noise follows from its seed. It only shows the "
            f"accuracy of differential privacy with ε = {privacy.epsilon:g} for each {privacy.unit}."
        ]
    if privacy.differential and config.method["name"] == "local" and not real_sites:
        return ["No model of this run has a privacy guarantee: each client trained alone, without noise."]
    if privacy.differential:
        return [*_guarantee(config, real_sites), *_not_covered(real_sites, pretrained, general_model)]
    if not privacy.enabled:
        return []
    least = privacy.min_contributors or 1
    sentences = [f"Each update of a shared model combined at least {least} client{'s' * (least > 1)}."]
    if least == 2:
        sentences.append("Where there were only two, each could work out the other's update.")
    if privacy.secure_aggregation:
        sentences.append(
            "By secure aggregation, the coordinator saw only sums of the sites' updates and scores."
            if real_sites
            else "Secure aggregation was simulated: the sums are those that real sites would get."
        )
        sentences += ["This assumes that the coordinator followed the protocol."] * real_sites
    return [*sentences, "There is no differential privacy, so the model may still disclose who took part."]


def _guarantee(config: RunConfig, real_sites: bool) -> list[str]:
    privacy, by_subject = config.privacy, config.privacy.unit == "subject"
    what = "everything that the sites sent" if real_sites else "the shared model"
    who, used = ("person", "people that were") if by_subject else ("single clip", "clips that were")
    found = math.ceil(100 * membership_limits(config)[1])
    sentences = [
        f"Each {who} is protected by differential privacy with ε = {privacy.epsilon:g} and "
        f"δ = {privacy.delta:g}.",
        f"If a test of {what} wrongly names {FALSE_POSITIVE_RATE:.0%} of the {used} not used in training, "
        f"it can be expected to find at most {found}% of those that were used.",
    ]
    if by_subject:
        ways = "at two sites, " * real_sites + "under two ids, or in another person's clips"
        sentences.append(f"This assumes that nobody is recorded {ways}.")
    else:
        sentences.append("A person who is in many clips is protected far less.")
    sentences.append("The figures are for this run alone, and each further run on the same clips adds to ε.")
    if real_sites:
        peers = "the coordinator invented no sites, and if " * privacy.secure_aggregation
        sentences.append(
            f"They hold if {peers}each site's test clips were fixed without regard to who else took part."
        )
    if privacy.secure_aggregation:
        sentences.append(
            "The sites share the noise under secure aggregation. Against one of the other sites, which knows "
            f"its own share, ε is {_against_a_site(config):.1f}."
        )
    return sentences


def _not_covered(real_sites: bool, pretrained: bool, general_model: bool) -> list[str]:
    sentences = [
        "Not covered are the joints, who is held out for testing, the time that a site took, whether it "
        "failed, and each site's own run folder with its personal model."
        if real_sites
        else "This was a simulation, so the rest of the run folder and this run's scores, counts and "
        "personal models are exact and not covered. The class names, and which client has or holds out "
        "which clips, count as public."
    ]
    if not general_model:
        sentences.append("There is no general model, and each client's own has parts that are not covered.")
    return sentences + ["The data that the initial model was trained on is not covered."] * pretrained


def _multiplier(config: RunConfig) -> float:
    assert config.privacy.epsilon is not None
    return noise_multiplier(config.privacy.epsilon, config.privacy.delta, config.train.rounds)


def _against_a_site(config: RunConfig) -> float:
    """The ε of the noise that is left without one share, rounded up."""
    multiplier = _multiplier(config) * math.sqrt(1 - 1 / config.privacy.noise_shares)
    epsilon = epsilon_of([multiplier] * config.train.rounds, config.privacy.delta)
    return math.ceil(10 * epsilon) / 10 if math.isfinite(epsilon) else epsilon
