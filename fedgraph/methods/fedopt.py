"""FedAvg with an optimiser on the server: FedAvgM, FedAdam and FedYogi."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from fedgraph.methods import Client, FedAvg, Payload, Round, Sum, Weights, pick, setting


class FedOpt(FedAvg):
    """From "Adaptive Federated Optimization" (Reddi et al., ICLR 2021, arXiv:2003.00295).

    Clients train as in FedAvg. With w̄ the mean of their models, the server gives Δ = w̄ − w to an optimiser
    of its own, and moves the parameters by η_s times the optimiser's step.

    Running statistics are set to their value in w̄, since a step beyond it could make a variance negative.
    """

    @abstractmethod
    def initial_moments(self, parameter: Tensor) -> Weights:
        """The optimiser's state for one parameter, before round 1."""

    @abstractmethod
    def step(self, change: Tensor, moments: Weights) -> tuple[Tensor, Weights]:
        """One parameter's step for the change Δ, and its next moments."""

    def initial_state(self, clients: Sequence[Client]) -> Payload:
        state = super().initial_state(clients)
        parameters = pick(state["model"], self.task.names.parameters)
        return state | {"moments": {name: self.initial_moments(each) for name, each in parameters.items()}}

    def update_from_sums(self, state: Payload, sums: Mapping[str, Sum], this_round: Round) -> Payload:
        model, moments = dict(sums["model"].mean), {}
        for name, before in state["moments"].items():
            step, moments[name] = self.step(model[name] - state["model"][name], before)
            model[name] = state["model"][name] + self.settings.server_lr * step
        return state | {"model": model, "moments": moments}


class FedAvgM(FedOpt):
    """From "Measuring the Effects of Non-Identical Data Distribution for Federated Visual Classification"
    (Hsu, Qi and Brown, arXiv:1909.06335). From m = 0,

        m ← βm + Δ,   w ← w + η_s·m.
    """

    @dataclass
    class Settings:
        #: η_s.
        server_lr: float = setting(1.0, above=0)
        #: β.
        momentum: float = setting(0.5, at_least=0, below=1)

    def initial_moments(self, parameter: Tensor) -> Weights:
        return {"first": torch.zeros_like(parameter)}

    def step(self, change: Tensor, moments: Weights) -> tuple[Tensor, Weights]:
        first = self.settings.momentum * moments["first"] + change
        return first, {"first": first}


class FedAdam(FedOpt):
    """From Algorithm 2 of Reddi et al. Starting from m = 0 and v = τ², and element by element,

        m ← β₁m + (1 − β₁)Δ,   v ← β₂v + (1 − β₂)Δ²,   w ← w + η_s·m / (√v + τ).

    Unlike Adam, it has no bias correction.
    """

    @dataclass
    class Settings:
        #: η_s.
        server_lr: float = setting(0.01, above=0)
        #: β₁.
        momentum: float = setting(0.9, at_least=0, below=1)
        #: β₂.
        beta2: float = setting(0.99, at_least=0, below=1)
        #: τ.
        tau: float = setting(0.001, above=0)

    def initial_moments(self, parameter: Tensor) -> Weights:
        tau = self.settings.tau
        return {"first": torch.zeros_like(parameter), "second": torch.full_like(parameter, tau**2)}

    def step(self, change: Tensor, moments: Weights) -> tuple[Tensor, Weights]:
        momentum = self.settings.momentum
        first = momentum * moments["first"] + (1 - momentum) * change
        second = self.second_moment(moments["second"], change.square())
        return first / (second.sqrt() + self.settings.tau), {"first": first, "second": second}

    def second_moment(self, before: Tensor, square: Tensor) -> Tensor:
        return self.settings.beta2 * before + (1 - self.settings.beta2) * square


class FedYogi(FedAdam):
    """FedAdam with Yogi's second moment, also from Algorithm 2 of Reddi et al.:

        v ← v − (1 − β₂)Δ²·sign(v − Δ²).

    v therefore shrinks slowly when the changes become small.
    """

    def second_moment(self, before: Tensor, square: Tensor) -> Tensor:
        return before - (1 - self.settings.beta2) * square * (before - square).sign()
