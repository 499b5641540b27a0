"""A method whose sums are taken in fixed point, as secure aggregation needs them."""

from collections.abc import Iterator

import torch

from fedgraph.errors import InputError, RunError
from fedgraph.federation.aggregation import Sum, Term
from fedgraph.federation.method import Reply, Round
from fedgraph.federation.payload import Payload
from fedgraph.privacy.fixed_point import from_fixed, to_fixed
from fedgraph.privacy.wrapper import VECTOR, MethodWrapper, flatten, is_vector
from fedgraph.training.trainer import Trainer


class FixedPointSums(MethodWrapper):
    """For each of the method's sums, a client sends its weight and its weighted tensors in fixed point.

    Masks cancel exactly, so a simulation, which adds none, ends as real sites do. A maximum is no sum, so
    batch norm's counters take their weighted mean.
    """

    def train(self, trainer: Trainer, message: Payload, state: Payload) -> tuple[Payload, Payload]:
        reply, state = self.inner.train(trainer, message, state)
        # The server never sees this reply, so its checks are made here.
        if fault := self.inner.fault_in(reply):
            raise RunError(f"The reply of client '{trainer.client.name}' is unusable: {fault}.")
        terms = self.inner.contribution_of(Reply(trainer.client, reply))
        names = [self._names_in(terms[name]) for name in self.inner.sum_names]
        parts = []
        for name, tensors in zip(self.inner.sum_names, names, strict=True):
            parts.append(
                terms[name].weight * torch.cat([torch.ones(1), flatten(terms[name].tensors, tensors)])
            )
        return {VECTOR: to_fixed(torch.cat(parts)), "names": names}, state

    def fault_in(self, reply: Payload) -> str | None:
        try:
            lengths = [1 + self.length_of(names) for names in reply["names"]]
        except (KeyError, TypeError):
            return "it does not name the tensors of its sums"
        if len(lengths) == len(self.inner.sum_names) and is_vector(reply.get(VECTOR), sum(lengths)):
            return None
        return "its vector does not fit the method's sums"

    def aggregate(self, state: Payload, replies: Iterator[Reply], this_round: Round) -> Payload:
        first = next(replies)
        total, layout = first.payload[VECTOR].clone(), first.payload["names"]
        for reply in replies:
            if reply.payload["names"] != layout:
                raise RunError(
                    f"'{first.client.name}' and '{reply.client.name}' contribute different tensors, so their "
                    "replies have no secure sum. Choose another method."
                )
            total += reply.payload[VECTOR]
        sums = {}
        parts = from_fixed(total).split([1 + self.length_of(names) for names in layout])
        for name, names, part in zip(self.inner.sum_names, layout, parts, strict=True):
            weight = float(part[0])
            sums[name] = Sum(self.unflatten(part[1:] / weight, names) if weight else {}, weight)
        return self.inner.update_from_sums(state, sums, this_round)

    def _names_in(self, term: Term) -> list[str]:
        for name, tensor in term.tensors.items():
            if name not in self.task.initial or tensor.shape != self.task.initial[name].shape:
                raise InputError(
                    f"{type(self.inner).__name__} contributes '{name}', but secure aggregation sums only "
                    "tensors with the names and shapes of the model's. Leave out privacy.secure_aggregation."
                )
        return list(term.tensors)
