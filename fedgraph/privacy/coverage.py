"""Refuses the runs that a privacy setting cannot cover, and fills in the setting's defaults."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from fedgraph.config import RunConfig
from fedgraph.config.privacy import CLIP_NORMS, SAFE_CONTRIBUTORS, PrivacyConfig
from fedgraph.errors import InputError
from fedgraph.federation.aggregation import SumMethod
from fedgraph.federation.method import Method
from fedgraph.methods.fedper import FedPer
from fedgraph.methods.registry import method_class
from fedgraph.privacy.fixed_point import MOST_TERMS
from fedgraph.training.client import Client, ClientData

# What these share is trained by plain gradient steps, or is nothing. A clip's update is one such step.
_WITH_CLIP_UPDATES = ("fedavg", "fedprox", "apfl", "ditto")
# Each model of these is a mean over one cluster or over all clients, and they record who is in which.
_WITH_CLUSTERS = ("ifca", "fedclar", "cf-stgat")
_OF_DIFFERENTIAL_PRIVACY = ("delta", "unit", "clip_norm", "step_size", "momentum", "noise_from_seed")
#: These follow from the data otherwise, and could be due to one subject's clips.
_PUBLIC_PREPROCESSING = {"persons": 1, "flat": False, "window": 1.0}


def check_privacy(config: RunConfig) -> None:
    """Refuse what can be refused before any data is read."""
    privacy, name = config.privacy, config.method["name"]
    for key in () if privacy.differential else _OF_DIFFERENTIAL_PRIVACY:
        if getattr(privacy, key) != getattr(PrivacyConfig, key):
            raise InputError(
                f"privacy.{key} protects nothing alone. Add --set privacy.epsilon=8, or drop it."
            )
    if not privacy.enabled:
        return
    method = method_class(name)
    if method.needs_each_reply or not issubclass(method, SumMethod):
        if privacy.differential or privacy.secure_aggregation:
            raise InputError(
                f"The server of {name} needs each client's own reply, and not only their sum, so neither "
                "privacy.epsilon nor privacy.secure_aggregation covers it. Choose a method such as fedavg."
            )
        if name not in _WITH_CLUSTERS:
            raise InputError(
                f"{name} can weight single clients as it likes, so privacy.min_contributors cannot be kept. "
                "Choose a method that needs only sums, such as fedavg."
            )
    if method.pools_data and (privacy.secure_aggregation or (privacy.min_contributors or 1) > 1):
        raise InputError(
            f"{name} pools all clips at one client. Drop privacy.secure_aggregation and "
            "privacy.min_contributors, or choose a method such as fedavg."
        )
    if privacy.secure_aggregation and privacy.min_contributors == 1:
        raise InputError("A secure sum of one client hides nothing. Raise privacy.min_contributors.")
    if privacy.differential:
        _check_differential(config, method)


def resolve_privacy(config: RunConfig, clients: Sequence[Client]) -> PrivacyConfig:
    """The section with its defaults filled in, if these clients can meet it."""
    privacy, name = config.privacy, config.method["name"]
    if not privacy.enabled:
        return privacy
    method = method_class(name)
    training = 1 if method.pools_data else sum(not client.unseen for client in clients)
    least = privacy.min_contributors or SAFE_CONTRIBUTORS
    if privacy.min_contributors is None and not privacy.secure_aggregation:
        # Each reply has the whole noise, so a federation of one or two may go on.
        least = min(least, training)
    if (picked := max(1, round(config.federation.participation * training))) < least:
        remedy = "Raise federation.participation" if picked < training else "Add clients that train"
        raise InputError(
            f"A round has only {picked} of the {least} clients that privacy.min_contributors needs. "
            f"{remedy}, or lower that number."
        )
    if privacy.secure_aggregation and len(clients) > MOST_TERMS:
        raise InputError(f"Secure aggregation takes up to {MOST_TERMS} clients. Form fewer clients.")
    unseen = [client.name for client in clients if client.unseen]
    if unseen and method.collects_personal_tensors:
        raise InputError(
            f"To score '{unseen[0]}', which does not train, {name} would collect each other client's batch "
            "norm layers. No privacy setting covers that. Let every client train, or choose another method."
        )
    clip_norm = (privacy.clip_norm or CLIP_NORMS[privacy.unit]) if privacy.differential else None
    return replace(privacy, min_contributors=least, clip_norm=clip_norm)


def public_defaults(config: RunConfig, of_data: Mapping[str, Any]) -> dict[str, Any]:
    """The preprocessing defaults, with none that the clips decide if those are to stay secret."""
    fixed = _PUBLIC_PREPROCESSING if config.privacy.differential else {}
    return dict(of_data) | {key: fixed[key] for key in fixed if key != "window" or config.data.background}


def clients_of_subjects(privacy: PrivacyConfig, clients: Sequence[ClientData]) -> dict[str, int]:
    """The number of clients that each subject trains at, if subjects are protected."""
    if not privacy.differential or privacy.unit != "subject":
        return {}
    counts = Counter(subject for data in clients for subject in {data.subjects[clip] for clip in data.train})
    if "" in counts:
        raise InputError(
            "Some training clips have no subject id, so their subjects cannot be protected. Give each clip "
            "its subject, or protect single clips with --set privacy.unit=clip."
        )
    return counts


def _check_differential(config: RunConfig, method: type[Method]) -> None:
    name = config.method["name"]
    if others := [each for each in getattr(method, "sum_names", ()) if each != "model"]:
        raise InputError(
            f"Beside its model, {name} sends {' and '.join(others)}, which differential privacy does not "
            "cover. Choose another method, such as fedavg, or use privacy.secure_aggregation alone."
        )
    if config.train.target_steps is not None:
        raise InputError(
            "train.target_steps sets the rounds from the clients' numbers of clips, which differential "
            "privacy keeps secret. Give --rounds instead."
        )
    if config.model.name == "linear" and issubclass(method, FedPer) and "head" not in config.method:
        raise InputError(
            f"{name} keeps the classifier at the client, and the linear model of a private run has nothing "
            "else to share. Add --model tcn, or choose a method such as apfl."
        )
    if config.privacy.unit != "clip":
        return
    if name != "local" and all(method.train is not method_class(each).train for each in _WITH_CLIP_UPDATES):
        raise InputError(
            f"A clip's private update is one gradient step on the shared model, which is not how {name} "
            "trains it. Use privacy.unit=subject, or a method such as fedavg or apfl."
        )
    unsupported = {
        "train.own_classes": config.train.own_classes,
        "train.class_weights": config.train.class_weights != "none",
        "train.mixup": config.train.mixup,
        "data.background": config.data.background,
    }
    for key, used in unsupported.items():
        if used:
            raise InputError(
                f"{key} makes one clip's update depend on other clips, so privacy.unit=clip cannot cover it. "
                "Leave it out, or use privacy.unit=subject."
            )
