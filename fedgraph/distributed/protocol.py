"""The messages between the coordinator and a worker.

Every message is a payload with a `type`. The coordinator sends:

    start       first: the config and the worker's number
    request     a client's request, with an id
    stop        last: the run's result, or its error

A worker sends:

    ready       once its data and kernels are loaded: its `run_facts` and its device
    response    a client's response, with the request's id
    notice      a line for the coordinator's log
    failed      an error
    stuck       that a batch has passed its time limit
"""

import json
import traceback
from dataclasses import asdict

import torch

from fedgraph.errors import InputError, RunError
from fedgraph.federation.payload import Payload
from fedgraph.runs.differences import config_facts, setup_facts
from fedgraph.runs.experiment import Experiment


def run_facts(experiment: Experiment) -> Payload:
    """The options, data and software that must be the same in every process, as plain values."""
    facts = {
        "fedgraph version": experiment.setup.version,
        "torch version": str(torch.__version__),
        **config_facts(asdict(experiment.config)),
        "device": experiment.device.type,
        **setup_facts(experiment.setup),
    }
    return json.loads(json.dumps(facts))


def error_to_payload(error: BaseException) -> Payload:
    """An expected error keeps its message and its exit code. A bug keeps its traceback."""
    expected = isinstance(error, InputError | RunError)
    text = str(error) if expected else "".join(traceback.format_exception(error)).rstrip()
    return {"text": text, "expected": expected, "bad_input": isinstance(error, InputError)}


def error_from_payload(error: Payload, prefix: str = "") -> InputError | RunError:
    return (InputError if error["bad_input"] else RunError)(prefix + error["text"])
