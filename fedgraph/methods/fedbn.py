"""Federated learning with local batch normalisation."""

from collections.abc import Callable, Sequence

from fedgraph.methods import Client, Payload, Round, Trainer, Weights, log, pick, weighted_mean
from fedgraph.methods.common import PartlyPersonal


class FedBN(PartlyPersonal):
    """From "FedBN: Federated Learning on Non-IID Features via Local Batch Normalization"
    (Li et al., ICLR 2021).

    Batch norm layers, with their scales, shifts and statistics, stay on the client. Every other tensor is

        w ← Σ nᵢwᵢ / Σ nᵢ.

    Only to score unseen clients does the server ask for the scales and shifts, whose mean it passes on.
    """

    scored_with = "the shared layers and its own batch norm layers"
    unseen_scored_with = (
        "the shared layers, the training clients' mean batch norm scales and shifts, "
        "and statistics measured on its own unlabelled test clips"
    )
    collects_personal_tensors = True

    @property
    def personal(self) -> frozenset[str]:
        return self.task.names.norm

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        if not self.personal:
            log.warning("%s has no batch norm layer, so fedbn is fedavg.", type(self.task.template).__name__)
        return super().initial_state(clients)

    def scoring_messages(self, state: Payload, this_round: Round) -> Callable[[Client], Payload]:
        wanted = self.personal and any(client.unseen and client.test_clips for client in this_round.clients)
        affine = self.mean_affine(this_round) if wanted else {}

        def message_for(client: Client) -> Payload:
            return {"model": self.message(state, client)["model"] | (affine if client.unseen else {})}

        return message_for

    def mean_affine(self, this_round: Round) -> Weights:
        """The mean scales and shifts of the clients that have trained."""
        asked = [client for client in this_round.clients if not client.unseen]
        replies = this_round.ask(asked, lambda client: {})
        return weighted_mean(
            (reply.payload["affine"], reply.client.train_clips)
            for reply in replies
            if reply.payload["affine"]
        )

    def answer(self, trainer: Trainer, message: Payload, state: Payload) -> Payload:
        return {"affine": pick(state.get("personal", {}), self.task.names.parameters)}

    def newcomer_model(self, trainer: Trainer, weights: Weights) -> Weights | None:
        client = trainer.client
        return trainer.with_own_statistics(weights) if client.train_clips or client.test_clips else None
