"""Classifiers of skeleton clips."""

from fedgraph.models.authors_weights import load_authors_weights
from fedgraph.models.base import SkeletonModel
from fedgraph.models.freqmixformer import FreqMixFormer
from fedgraph.models.stgat import STGAT
from fedgraph.models.tcn import TCN

__all__ = ["STGAT", "TCN", "FreqMixFormer", "SkeletonModel", "load_authors_weights"]
