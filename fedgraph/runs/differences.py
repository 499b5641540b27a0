"""Compares the settings and data of a run with those that it resumes from, or that another node has."""

from collections.abc import Mapping
from typing import Any

from fedgraph.config.fields import flatten
from fedgraph.runs.setup import Setup

Facts = dict[str, Any]

# None of these changes a model. What the paths lead to is compared through the setup.
_FREE_KEYS = frozenset(
    {
        "workers",
        "worker_timeout",
        "report",
        "tracking",
        "data.path",
        "data.layout",
        "model.init_from",
        "federation.calibrate",
    }
)
_LINES_SHOWN = 12


def config_facts(values: Mapping[str, Any]) -> Facts:
    facts = {key: value for key, value in flatten(values).items() if key not in _FREE_KEYS}
    return facts | {"device": facts["device"].partition(":")[0]}


def setup_facts(setup: Setup) -> Facts:
    return {
        "backend in use": setup.backend,
        "classes": setup.classes,
        "joints": list(setup.layout.joints),
        "bones, root and up": (setup.layout.bones, setup.layout.root, setup.layout.up),
        **{f"digest of the {name}": digest[:12] for name, digest in setup.fingerprints.items()},
        **{
            f"client '{client.name}'": f"{client.train_clips} training and {client.test_clips} test clips"
            for client in setup.clients
        },
    }


def differences(first: Facts, second: Facts, wording: str = "was {}, is now {}") -> str:
    """A line for each fact that differs. Empty if none does."""
    lines = [
        f"  {key}: " + wording.format(first.get(key, "absent"), second.get(key, "absent"))
        for key in first | second
        if first.get(key) != second.get(key)
    ]
    if len(lines) > _LINES_SHOWN:
        lines[_LINES_SHOWN:] = [f"  and {len(lines) - _LINES_SHOWN} more"]
    return "\n".join(lines)
