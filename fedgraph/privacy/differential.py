"""A method whose clients send only a clipped and noised sum of updates."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.config.privacy import PrivacyConfig
from fedgraph.console import log
from fedgraph.federation.aggregation import Sum, SumMethod
from fedgraph.federation.checkpoint.reader import sha256
from fedgraph.federation.ensemble import Ensemble
from fedgraph.federation.method import Reply, Round
from fedgraph.federation.payload import Payload, encode
from fedgraph.methods.fedavg import FedAvg
from fedgraph.privacy.accounting import noise_multiplier
from fedgraph.privacy.fixed_point import from_fixed, to_fixed
from fedgraph.privacy.noise import NoiseSource, Release, derive, standard_normal
from fedgraph.privacy.unit_updates import (
    DATA_ERRORS,
    clip_updates,
    clipped_sum,
    clips_by_subject,
    subject_update,
)
from fedgraph.privacy.wrapper import VECTOR, MethodWrapper, flatten, is_vector
from fedgraph.training.client import Client
from fedgraph.training.schedule import learning_rate
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import Weights

# The key of the server's state that holds v.
_VELOCITY = "$velocity"


class DifferentiallyPrivate(MethodWrapper):
    """The Gaussian mechanism on each subject's update (Charles et al., arXiv:2407.07737), or each clip's.

    With Δᵤ the update of unit u alone, C the clipping norm and m the clients that share the noise, client
    i sends sᵢ, and the method's server is given w̄ as the mean of the clients' models:

        sᵢ = Σᵤ Δᵤ / max(C, ‖Δᵤ‖) + 𝒩(0, σ²/m),     v ← βv + Σsᵢ / ‖Σsᵢ‖,     w̄ = w + γv.

    A step of the fixed length γ needs no count of units, which would be private too. Without the
    momentum β, such steps would swing about the optimum when there is little noise.

    Δᵤ must not depend on any other unit. So each subject has a method's state of their own, under
    `subjects`. The state that the client is scored with, `own`, is trained on all its clips without noise,
    and no reply depends on it. `salt` is secret, so that a digest of the state tells nothing.
    """

    def __init__(
        self,
        inner: SumMethod,
        privacy: PrivacyConfig,
        noise: NoiseSource,
        context: str = "",
        clients_of: Mapping[str, int] | None = None,
    ) -> None:
        """
        Args:
            context: All settings of the run. Two settings must never share noise, since their replies would
                then be equal exactly where the data makes the setting irrelevant.
            clients_of: The number of clients that a subject trains at. By default, 1.
        """
        super().__init__(inner)
        assert privacy.epsilon is not None
        assert privacy.clip_norm is not None
        self._clip_norm = privacy.clip_norm
        self._privacy, self._noise, self._context = privacy, noise, context
        self._clients_of = clients_of or {}
        multiplier = noise_multiplier(privacy.epsilon, privacy.delta, self.task.train.rounds)
        self._deviation = multiplier / math.sqrt(privacy.noise_shares)
        names = self.task.names
        self._released = sorted(inner.shared & names.parameters)
        # Running statistics are never sent. Per-clip updates are made with the initial ones, which so remain.
        self._measures_statistics = privacy.unit == "subject" and bool(
            (inner.shared & names.norm) - names.parameters
        )

    @property
    def scored_with(self) -> str:
        return self._with_statistics(self.inner.scored_with)

    @property
    def unseen_scored_with(self) -> str:
        return self._with_statistics(self.inner.unseen_scored_with)

    # The server half.

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        return self.inner.initial_state([without_counts(client) for client in clients])

    def admit(self, state: Payload, clients: Sequence[Client], joining: Sequence[Client]) -> Payload:
        return self.inner.admit(state, [*map(without_counts, clients)], [*map(without_counts, joining)])

    def message(self, state: Payload, client: Client) -> Payload:
        return self.inner.message(state, without_counts(client))

    def fault_in(self, reply: Payload) -> str | None:
        fits = is_vector(reply.get(VECTOR), self.length_of(self._released))
        return None if fits else "its vector does not fit the model"

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        total, count = torch.zeros(self.length_of(self._released), dtype=torch.int64), 0
        for reply in replies:
            total, count = total + reply.payload[VECTOR], count + 1
        sent, train = self.message(state, reply.client)["model"], self.task.train
        length = self._privacy.step_size * learning_rate(train, this_round.number) / train.lr
        velocity = self._privacy.momentum * state.get(_VELOCITY, 0) + F.normalize(from_fixed(total), dim=0)
        moved = flatten(sent, self._released) + length * velocity
        mean = Sum(sent | self.unflatten(moved, self._released), total_weight=count)
        next_state = self.inner.update_from_sums(state, {"model": mean}, _round_without_counts(this_round))
        return next_state | {_VELOCITY: velocity}

    def scoring_messages(self, state: Payload, this_round: Round) -> Callable[[Client], Payload]:
        return self.inner.scoring_messages(state, _round_without_counts(this_round))

    def general_model(self, state: Payload) -> Weights | None:
        return None if self._measures_statistics else self.inner.general_model(state)

    # The client half.

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        exact, subjects = self.exact_sum(trainer, message, state)
        request = {"context": self._context, "message": message, "salt": state.get("salt")}
        content = sha256(encode(request | {"deviation": self._deviation, "sum": exact}))
        key = self._noise.key_for(Release(trainer.client.name, trainer.round_number, content))
        # Rounding the noise to the grid of the sum leaves no floating-point artefact of the exact value.
        noise = to_fixed(self._deviation * standard_normal(key, len(exact)))
        return {VECTOR: exact + noise}, {
            "own": self._own_state(trainer, message, state.get("own", {})),
            "subjects": subjects,
            "salt": torch.tensor(list(derive(key, "salt", 16)), dtype=torch.uint8),
        }

    def exact_sum(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Tensor, Payload]:
        """The sum before noise, in fixed point, and the next state of each subject who has one."""
        names, clip_norm = self._released, self._clip_norm
        total = torch.zeros(self.length_of(names), dtype=torch.int64)
        states: Payload = {}
        if names and self._privacy.unit == "clip":
            weights, smoothing = self.task.initial | message["model"], self.task.train.label_smoothing
            for updates in clip_updates(trainer.on_clips(trainer.labelled), weights, names, smoothing):
                total += clipped_sum(updates, clip_norm)
        elif names:
            for subject, clips in clips_by_subject(trainer).items():
                before = state.get("subjects", {}).get(subject, {})
                update, after = subject_update(self.inner, trainer.on_clips(clips), message, before, names)
                # Someone at k clients adds to k sums, so each gets a k-th of the bound.
                total += clipped_sum(update[None], clip_norm, 1 / self._clients_of.get(subject, 1))
                states |= {subject: after} if after else {}
        return total, states

    def scored_model(self, trainer: Trainer, message: Payload, state: Payload) -> Ensemble | None:
        ensemble = self.inner.scored_model(trainer, message, state.get("own", {}))
        if ensemble is not None and self._measures_statistics:
            ensemble["members"] = [trainer.with_own_statistics(each) for each in ensemble["members"]]
        return ensemble

    def _own_state(self, trainer: Trainer, message: Payload, state: Payload) -> Payload:
        if type(self.inner).train is FedAvg.train:
            return state  # It keeps nothing, so the work is saved.
        try:
            return self.inner.train(trainer, message, state)[1]
        except DATA_ERRORS as error:
            log.warning("The personal model of '%s' skips this round. %s", trainer.client.name, error)
            return state

    def _with_statistics(self, model: str) -> str:
        own = ", and batch norm statistics of its own clips" if self._measures_statistics else ""
        return model + own


def without_counts(client: Client) -> Client:
    """With 1 for any number of clips but 0, which is all that the server may know."""
    return replace(client, train_clips=min(client.train_clips, 1), test_clips=min(client.test_clips, 1))


def _round_without_counts(this_round: Round) -> Round:
    return replace(this_round, clients=[without_counts(client) for client in this_round.clients])
