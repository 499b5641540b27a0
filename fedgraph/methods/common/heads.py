"""The layers that a method treats as a model's head, and how a client fits them alone."""

from collections.abc import Collection, Iterable

from fedgraph.errors import unknown_name
from fedgraph.methods import Task, Trainer, Weights, pick
from fedgraph.training.weights import live_tensors


def tensor_names_in(task: Task, layers: Iterable[str], key: str) -> frozenset[str]:
    """The names of the tensors in the submodules `layers`, which the config key `key` lists."""
    modules = dict(task.template.named_modules())
    owned: set[int] = set()
    for layer in layers:
        if layer not in modules:
            nearby = [name for name in modules if name and name.count(".") <= max(layer.count("."), 1)]
            raise unknown_name(f"layer in {key}", layer, nearby)
        owned.update(id(tensor) for tensor in live_tensors(modules[layer]).values())
    return frozenset(name for name, tensor in live_tensors(task.template).items() if id(tensor) in owned)


def with_fitted_head(
    trainer: Trainer, weights: Weights, head: Collection[str], epochs: int, lr: float
) -> Weights:
    """`weights`, after training the head alone on the client's labelled clips."""
    learner = trainer.learner(weights, trained=head, lr=lr)
    if learner.parameters:
        trainer.fit(learner, batches=trainer.batches(epochs, purpose="head"))
    return weights | pick(learner.weights(), head)
