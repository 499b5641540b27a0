"""Pseudonyms for subjects' ids, since reports get passed on."""

import hashlib
from collections.abc import Callable

from fedgraph.runs.saved_run import SavedRun


def display_names(run: SavedRun, real_names: bool) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """Functions that give the shown name of a client and of a subject.

    Numbers follow a hash salted with the clips' digest, which no page shows, to hide the ids' order.
    """
    if real_names:
        return str, str
    scores = run.checkpoint.scores() if run.checkpoint else {}
    subjects = {name for each in scores.values() for name in (each["predictions"] or {}).get("subjects", ())}
    salt = run.setup.fingerprints.get("clips", "")
    if run.config.data.clients_by == "subject":
        both = _numbered("Subject", subjects | set(run.client_names), salt)
        return both, both
    names_a_subject = run.config.data.clients_by in ("subject-setup", "subject-camera")
    clients = _numbered("Client", set(run.client_names), salt) if names_a_subject else str
    return clients, _numbered("Subject", subjects, salt)


def _numbered(noun: str, names: set[str], salt: str) -> Callable[[str], str]:
    shuffled = sorted(names, key=lambda name: hashlib.sha256(f"{salt}/{name}".encode()).digest())
    width = len(str(len(names)))
    return {name: f"{noun} {number:0{width}d}" for number, name in enumerate(shuffled, start=1)}.__getitem__
