"""One file per federated method, with its client half and its server half.

The names here are what a method of your own needs; see docs/extending.md.
"""

from fedgraph.config import setting
from fedgraph.federation.ensemble import single
from fedgraph.federation.method import Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.methods.fedavg import FedAvg
from fedgraph.training.trainer import Trainer

__all__ = ["FedAvg", "Payload", "Reply", "Round", "Trainer", "setting", "single"]
