"""Classifiers of skeleton clips."""

from fedgraph.models.authors_weights import load_authors_weights
from fedgraph.models.base import SkeletonModel
from fedgraph.models.freqmixformer import FreqMixFormer
from fedgraph.models.range_of_motion import RangeOfMotion
from fedgraph.models.stgat import STGAT
from fedgraph.models.tcn import TCN

__all__ = ["STGAT", "TCN", "FreqMixFormer", "RangeOfMotion", "SkeletonModel", "load_authors_weights"]
