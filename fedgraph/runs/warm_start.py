"""Starting from a finished run's weights: `model.init_from`."""

from dataclasses import asdict
from typing import Any

from fedgraph.config.schema import ModelConfig
from fedgraph.console import log
from fedgraph.data.federated import FederatedData
from fedgraph.errors import InputError
from fedgraph.models.base import SkeletonModel
from fedgraph.runs.model_builder import with_all_settings
from fedgraph.runs.saved_run import SavedRun
from fedgraph.runs.stored_plugins import announce_plugins
from fedgraph.training.weights import TensorNames, Weights, copy_weights, live_tensors


def inherited_values(source: str) -> dict[str, Any]:
    """The config values that the source's weights were trained for."""
    run = SavedRun(source)
    config = run.config
    announce_plugins(run.path, [config.model.name])
    return {
        "model": asdict(with_all_settings(config.model)) | {"init_from": None, "init_client": None},
        "preprocess": asdict(config.preprocess),
    }


def on_source_joints(data: FederatedData, model: ModelConfig) -> FederatedData:
    """The data on the joints that the source was trained on, if it has them all."""
    return data if model.init_from is None else data.narrowed(SavedRun(model.init_from).layout)


def pretrained_weights(run: str, client: str | None, untrained: SkeletonModel, classes: list[str]) -> Weights:
    """The weights of a finished run. Classes are matched by name, and a new one keeps `untrained`'s."""
    source, layout = SavedRun(run), untrained.layout
    initial = copy_weights(live_tensors(untrained))
    if (source.layout.joints, source.layout.bones) != (layout.joints, layout.bones):
        raise InputError(
            f"{source.path} was trained on layout '{source.layout.name}', and this data has '{layout.name}'. "
            "Start from a run on the same joints, or leave out model.init_from."
        )
    weights, *others = source.ensemble(client)["members"]
    if others:
        raise InputError(
            f"Client '{client}' of {source.path} has several models. Leave out model.init_client."
        )
    known = [name for name in classes if name in source.classes]
    for name in TensorNames.of(untrained).head.intersection(weights):
        head = initial[name].clone()
        if head.shape[1:] == weights[name].shape[1:]:
            head[[classes.index(c) for c in known]] = weights[name][[source.classes.index(c) for c in known]]
        weights[name] = head
    shapes, wanted = ({name: t.shape for name, t in each.items()} for each in (weights, initial))
    if shapes != wanted:
        raise InputError(
            f"The model of {source.path} has other tensors than this run's. Leave out --model, --size and "
            "any model.architecture or preprocess setting, and the run takes them from there."
        )
    log.info("Starting from %s, which knows %d of the %d classes.", source.path, len(known), len(classes))
    return weights
