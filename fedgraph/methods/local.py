"""The baseline in which each client trains alone."""

from fedgraph.methods.common import PartlyPersonal


class Local(PartlyPersonal):
    """Each client trains alone, from the common initial model and on the same schedule: wᵢ ← SGD(wᵢ)."""

    scored_with = "the model that it trained alone"
    unseen_scored_with = "nothing, since there is no shared model"

    @property
    def personal(self) -> frozenset[str]:
        return self.task.names.all
