"""Fuses the clusters' means into the reference model and their next models (equations 7 to 9)."""

import math
from collections.abc import Collection, Sequence
from statistics import fmean

import numpy as np

from fedgraph.methods import Weights, weighted_mean

GAMMA_RANGE = (0.1, 0.5)
# A prototype this much shorter than the centroids is rounding error, and has no direction.
_NEGLIGIBLE = 1e-9


def similarities(centroids: np.ndarray, prototype: np.ndarray, negative: str) -> np.ndarray:
    """sₖ = cos(aₖ, a_G) for each row aₖ, made non-negative. It is 1 where undefined, or if all are 0."""
    norms, length = np.linalg.norm(centroids, axis=1), math.sqrt(np.square(prototype).sum())
    defined = np.minimum(norms, length) > _NEGLIGIBLE * norms.max()
    products = (centroids * prototype).sum(axis=1)
    cosines = np.divide(products, norms * length, out=np.ones_like(norms), where=defined).clip(-1, 1)
    scores = cosines.clip(min=0) if negative == "clamp" else (1 + cosines) / 2
    return scores if scores.any() else np.ones_like(scores)


def disagreement(
    means: Sequence[Weights], alphas: Sequence[float], reference: Weights, parameters: Collection[str]
) -> float:
    """D = Σ αₖ‖w̄ₖ − w_G‖ over the parameters, where w_G is the last round's reference model."""

    def distance(model: Weights) -> float:
        gaps = (model[name].double() - reference[name] for name in model if name in parameters)
        return math.sqrt(math.fsum(np.square(gap.numpy()).sum() for gap in gaps))

    return math.fsum(alpha * distance(mean) for mean, alpha in zip(means, alphas, strict=True) if alpha)


def adaptive_gamma(gamma: float, disagreements: Sequence[float]) -> float:
    """γ times the latest D over the mean of the earlier ones, within `GAMMA_RANGE`. At first, γ itself."""
    *earlier, latest = disagreements
    if not any(earlier):
        return gamma
    return float(np.clip(gamma * latest / fmean(earlier), *GAMMA_RANGE))


def fuse(means: Sequence[Weights], alphas: Sequence[float], gamma: float) -> tuple[Weights, list[Weights]]:
    """w_G = Σ αₖw̄ₖ, and (1 − γ)w̄ₖ + γw_G for each cluster."""
    reference = weighted_mean(zip(means, alphas, strict=True))
    return reference, [weighted_mean([(mean, 1 - gamma), (reference, gamma)]) for mean in means]
