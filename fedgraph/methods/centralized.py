"""The baseline that pools all clients' clips."""

from fedgraph.methods import FedAvg


class Centralized(FedAvg):
    """One model on the pooled training clips: FedAvg in which one client holds everything.

    It is scored on each client's own test clips, as a bound for the federated methods.
    """

    scored_with = unseen_scored_with = "one model trained on the pooled data"
    pools_data = True
