"""Whether a stored run may be continued by the command at hand."""

from dataclasses import asdict
from typing import Any

from fedgraph.config import RunConfig, load_config
from fedgraph.config.fields import flatten
from fedgraph.errors import InputError
from fedgraph.runs.folder import RunFolder
from fedgraph.runs.setup import Setup

# None of these changes a result. What the paths lead to is compared through the setup.
_FREE_KEYS = frozenset({"workers", "worker_timeout", "data.path", "data.layout", "model.init_from"})
_DIFFERENCES_SHOWN = 12


def require_same_run(folder: RunFolder, config: RunConfig, setup: Setup) -> None:
    """Refuse, showing the difference, unless only the workers changed or the rounds grew."""
    stored = load_config(base=folder.config_values())
    free = _FREE_KEYS | ({"train.rounds"} if config.train.rounds > stored.train.rounds else set())
    if changes := _differences(flatten(asdict(stored)), flatten(asdict(config)), free):
        raise InputError(
            f"The configuration differs from that of {folder.path}:\n{changes}\n"
            "Resume without those changes, or start a new run with another --out."
        )
    if changes := _differences(_facts(folder.setup()), _facts(setup), frozenset()):
        raise InputError(
            f"The data or the backend differs from that of {folder.path}:\n{changes}\n"
            "Restore what the run began with, or start a new run with another --out."
        )


def _facts(setup: Setup) -> dict[str, Any]:
    return {
        "backend": setup.backend,
        "classes": setup.classes,
        "joints": list(setup.layout.joints),
        "bones, root and up": (setup.layout.bones, setup.layout.root, setup.layout.up),
        **{f"digest of the {name}": digest[:12] for name, digest in setup.fingerprints.items()},
        **{
            f"client '{client.name}'": f"{client.train_clips} training and {client.test_clips} test clips"
            for client in setup.clients
        },
    }


def _differences(old: dict[str, Any], new: dict[str, Any], ignored: frozenset[str]) -> str:
    lines = [
        f"  {key}: was {old.get(key, 'absent')}, is now {new.get(key, 'absent')}"
        for key in old | new
        if key not in ignored and old.get(key) != new.get(key)
    ]
    if len(lines) > _DIFFERENCES_SHOWN:
        lines[_DIFFERENCES_SHOWN:] = [f"  and {len(lines) - _DIFFERENCES_SHOWN} more"]
    return "\n".join(lines)
