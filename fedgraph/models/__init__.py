"""Classifiers of skeleton clips."""

from fedgraph.models.base import SkeletonModel
from fedgraph.models.stgat import STGAT

__all__ = ["STGAT", "SkeletonModel"]
