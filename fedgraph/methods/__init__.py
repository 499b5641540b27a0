"""One file per federated method, with its client half and its server half.

The names here are what a method is written with; see docs/extending.md.
"""

from fedgraph.config import setting
from fedgraph.console import log
from fedgraph.federation.aggregation import Sum, SumMethod, Term
from fedgraph.federation.ensemble import Ensemble, single
from fedgraph.federation.method import Method, Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.client import Client
from fedgraph.training.learner import Learner
from fedgraph.training.task import Task
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import WeightedMean, Weights, pick, weighted_mean

__all__ = [
    "Client",
    "Ensemble",
    "FedAvg",
    "Learner",
    "Method",
    "Payload",
    "Reply",
    "Round",
    "Sum",
    "SumMethod",
    "Task",
    "Term",
    "Trainer",
    "WeightedMean",
    "Weights",
    "log",
    "pick",
    "setting",
    "single",
    "weighted_mean",
]
