"""The checks of the guarantee. `test_planted_faults.py` shows that each can fail."""

import math

import numpy as np
import torch
from scipy import stats

from fedgraph.federation.payload import named_tensors
from fedgraph.federation.runner import Request
from fedgraph.privacy.fixed_point import ONE
from fedgraph.privacy.wrapper import VECTOR
from tests.federation.toy import toy_trainer
from tests.privacy.toy import client_of, host_of, person

OTHERS = {f"subject-{number}": person(number) for number in range(3)}


def extreme_people(clips):
    points, labels = person(9, clips)
    return {
        "mislabelled": (points, (labels + 1) % 3),
        "huge": (1e12 * points, labels),
        "not a number": (np.nan * points, labels),
    }


def replies(method, people, rounds=2):
    """What a client sends in answer to models that do not depend on its clips."""
    data = client_of(people)
    host, state, sent = host_of(method, [data]), {}, []
    server = method.initial_state([data.client])
    for number in range(1, rounds + 1):
        model = method.task.random_weights(f"round {number}")
        message = method.message(
            server | {"model": {name: model[name] for name in server["model"]}}, data.client
        )
        response = host.serve(Request("train", number, 0, message, state))
        state = response.state
        sent.append(response.reply)
    return sent


def check_sensitivity(method, extras):
    """Each of `extras` may move all that is sent by at most the bound. Returns the largest movement.

    The method's noise must follow from a seed, so that it cancels. The added clips come first, which
    changes the position of every other clip and subject.
    """
    without, largest = replies(method, OTHERS), 0.0
    for extra in extras:
        for first, second in zip(without, replies(method, {"added": extra} | OTHERS), strict=True):
            assert first.keys() == second.keys()
            assert all(isinstance(value, torch.Tensor) for value in first.values())
            tensors = zip(named_tensors(first), named_tensors(second), strict=True)
            moved = {path[0]: float((a - b).double().norm()) for (path, a), (_, b) in tensors}
            largest = max(largest, moved.pop(VECTOR) / ONE)
            assert not any(moved.values()), f"{list(moved)} leave without noise"
            assert largest <= 1 + 1e-9, f"the sum moved by {largest} bounds"
    return largest


def noise_in(method, rounds, client=0):
    """`[rounds, values]`: the replies to one message minus the exact sum, in units of the bound."""
    data = client_of({"only": person(0)}, client)
    message = method.message(method.initial_state([data.client]), data.client)
    rows = []
    for number in range(1, rounds + 1):
        exact, _ = method.exact_sum(toy_trainer(method.task, data, number), message, {})
        reply, _ = method.train(toy_trainer(method.task, data, number), message, {})
        rows.append((reply[VECTOR] - exact).numpy() / ONE)
    return np.stack(rows)


def check_noise(method, deviation, rounds=12):
    """The noise is Gaussian, has this deviation, and is new in each round and at each client."""
    noise = np.concatenate([noise_in(method, rounds, client) for client in (0, 1)])
    correlations = np.corrcoef(noise)[np.triu_indices(len(noise), 1)]
    assert np.abs(correlations).max() < 5 / math.sqrt(noise.shape[1]), "noise is reused"
    assert abs(noise.std() / deviation - 1) < 4 / math.sqrt(2 * noise.size), "the deviation is wrong"
    assert stats.kstest(noise.ravel(), stats.norm(scale=deviation).cdf).pvalue > 1e-4
