"""Whether a worker is about to train the same run as its coordinator."""

import json
from dataclasses import asdict

import torch

from fedgraph.errors import InputError
from fedgraph.federation.payload import Payload
from fedgraph.runs.differences import config_facts, differences, setup_facts
from fedgraph.runs.experiment import Experiment


def facts_of(experiment: Experiment) -> Payload:
    """What every process must find the same, as plain values."""
    facts = {
        "fedgraph version": experiment.setup.version,
        "torch version": str(torch.__version__),
        **config_facts(asdict(experiment.config)),
        "device": experiment.device.type,
        **setup_facts(experiment.setup),
    }
    return json.loads(json.dumps(facts))


def require_agreement(worker: str, ready: Payload, experiment: Experiment) -> None:
    """Refuse a worker whose `ready` message shows other options, data, kernels or software."""
    if changes := differences(facts_of(experiment), ready["facts"], "{} on rank 0, but {} there"):
        if ready["fallback"] and not experiment.setup.fallback_reason:
            changes += f"\nIt cannot use the fused kernels: {ready['fallback']}"
        raise InputError(
            f"{worker} differs from rank 0:\n{changes}\nGive every node the same command, data and software."
        )
