"""The number of rounds, and the learning rate of each."""

import math
from collections.abc import Sequence

from fedgraph.config import TrainConfig
from fedgraph.training.client import Client

# Large clients still need rounds to agree in, and more than this only lets small ones learn by heart.
FEWEST_ROUNDS, MOST_ROUNDS = 20, 100


def rounds_for(steps: int, train: TrainConfig, clients: Sequence[Client]) -> int:
    """The number of rounds in which the average client takes about `steps` steps.

    A round moves the global model by the mean of its clients' steps, not by their sum, so the same clips
    need more rounds when more clients share them. Clients count by their clips, as in FedAvg.
    """
    clips = [client.train_clips for client in clients]
    batches = sum(count * math.ceil(count / train.batch_size) for count in clips) / sum(clips)
    return min(max(round(steps / (batches * train.local_epochs)), FEWEST_ROUNDS), MOST_ROUNDS)


def learning_rate(train: TrainConfig, round_number: int) -> float:
    """The rate of a round, counted from 1: a linear warm-up, then steps or a cosine."""
    warmup = train.warmup_rounds
    if round_number <= warmup:
        return train.lr * round_number / warmup
    if train.schedule == "step":
        return train.lr * 0.1 ** sum(round_number > milestone for milestone in train.milestones)
    decay_rounds = max((train.decay_end or train.rounds) - warmup, 1)
    rounds_done = min(round_number - warmup, decay_rounds) - 1
    return train.lr * (1 + math.cos(math.pi * rounds_done / decay_rounds)) / 2
