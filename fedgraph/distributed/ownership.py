"""Which worker owns which client."""

import math
from collections.abc import Sequence

from fedgraph.training.task import Client

#: Requests per worker that may be under way, or answered and waiting for their turn.
LOOK_AHEAD = 8


def assign_owners(clients: Sequence[Client], workers: int) -> list[int]:
    """Each client's worker, such that the workers hold about the same number of clips.

    Training and scoring are separate exchanges, so each is balanced: first the clients that train, by
    their training clips, then the others, by their test clips. The largest client goes first, to the
    worker with the least. That is done for one stretch of neighbours after another, because the runner
    looks only so far ahead, and every worker should find work in what it sees.
    """
    owners = [0] * len(clients)
    train_load, test_load = [0] * workers, [0] * workers
    for unseen, load, other_load in ((False, train_load, test_load), (True, test_load, train_load)):
        group = [client for client in clients if client.unseen == unseen]
        for stretch in _stretches(group, LOOK_AHEAD * workers):
            for client in sorted(stretch, key=lambda client: (-client.train_clips, -client.test_clips)):
                *_, owner = min(zip(load, other_load, range(workers), strict=True))
                owners[client.index] = owner
                train_load[owner] += client.train_clips
                test_load[owner] += client.test_clips
    return owners


def _stretches(clients: list[Client], longest: int) -> list[list[Client]]:
    count = math.ceil(len(clients) / longest)
    return [clients[at * len(clients) // count : (at + 1) * len(clients) // count] for at in range(count)]
