"""Classifiers of skeleton clips."""

from fedgraph.models.base import SkeletonModel

__all__ = ["SkeletonModel"]
