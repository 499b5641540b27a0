"""The learning rate, which depends on the round alone."""

import math

from fedgraph.config import TrainConfig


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
