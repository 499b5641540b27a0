"""The update of each subject or clip alone, and the sum that no one of them can move by more than 1."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from fedgraph.console import log
from fedgraph.errors import RunError
from fedgraph.federation.aggregation import SumMethod
from fedgraph.federation.method import Reply
from fedgraph.federation.payload import Payload
from fedgraph.models.linear import MotionLinear
from fedgraph.privacy.fixed_point import ONE
from fedgraph.privacy.wrapper import flatten
from fedgraph.training.trainer import Trainer
from fedgraph.training.weights import Weights

#: What one person's clips can cause, such as a loss of NaN or a batch too small for batch norm. The
#: coordinator would learn of that person from a failure, so the client goes on.
DATA_ERRORS = (RunError, ValueError)


def clipped_sum(updates: Tensor, clip_norm: float, share: float = 1.0) -> Tensor:
    """The fixed-point sum of `[units, values]`, in units of `clip_norm`, with no row longer than `share`.

    Rows are rounded towards zero, which never lengthens one. A row that is not finite counts as zero.
    """
    updates = updates.double()
    lengths = updates.norm(dim=1, keepdim=True).clamp(min=clip_norm)
    # Such a row's length is NaN or infinite, so each of its values becomes NaN or zero here.
    return (updates * (share * ONE / lengths)).nan_to_num_(0).to(torch.int64).sum(dim=0)


def clips_by_subject(trainer: Trainer) -> dict[str, np.ndarray]:
    subjects = np.array([trainer.data.subjects[clip] for clip in trainer.labelled])
    return {str(subject): trainer.labelled[subjects == subject] for subject in np.unique(subjects)}


def subject_update(
    method: SumMethod, trainer: Trainer, message: Payload, state: Payload, names: Sequence[str]
) -> tuple[Tensor, Payload]:
    """The change that the method makes as if `trainer`'s one subject were a client, and their next state."""
    received = flatten(message["model"], names)
    try:
        reply, state = method.train(trainer, message, state)
    except DATA_ERRORS as error:
        log.warning("A subject of '%s' is left out of this round. %s", trainer.client.name, error)
        return torch.zeros_like(received), state
    trained = method.contribution_of(Reply(trainer.client, reply))["model"].tensors
    return flatten(trained, names) - received, state


def clip_updates(
    trainer: Trainer, weights: Weights, names: Sequence[str], smoothing: float
) -> Iterator[Tensor]:
    """Each clip's step −η∇ℓ from `weights`, as `[clips, values]` for a few clips at a time.

    Clips are not augmented, since a clip's random draws would depend on the clips before it. The model is
    in evaluation mode, where batch norm does not mix clips.
    """
    learner = trainer.learner(weights, trained=names)
    model = learner.model.eval()
    if type(model) is MotionLinear:
        for batch in trainer.plain_batches(trainer.labelled):
            features = model.features(batch)
            logits = model.classifier(features).detach().requires_grad_()
            loss = F.cross_entropy(logits, batch.y, reduction="sum", label_smoothing=smoothing)
            (errors,) = torch.autograd.grad(loss, logits)
            # A linear layer's gradient for one clip is an outer product.
            yield (-trainer.lr * errors[:, :, None] * features[:, None]).flatten(1).cpu()
        return
    for clip in trainer.labelled:
        (batch,) = trainer.plain_batches(np.array([clip]))
        learner.differentiate(
            F.cross_entropy(learner.logits(batch).float(), batch.y, label_smoothing=smoothing)
        )
        yield -trainer.lr * flatten(learner.gradients, names)[None]
