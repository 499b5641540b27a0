"""Pseudonyms for subjects' ids, since reports get passed on."""

import hashlib
from collections.abc import Callable
from itertools import count, product
from string import ascii_uppercase

from fedgraph.runs.saved_run import SavedRun


def display_names(run: SavedRun, real_names: bool) -> tuple[Callable[[str], str], Callable[[str], str]]:
    """Functions that give the shown name of a client and of a subject.

    Letters follow a hash salted with the clips' digest, which no page shows, to hide the ids' order.
    """
    if real_names:
        return str, str
    subjects = set(run.predictions.subjects) if run.predictions else set()
    salt = run.setup.fingerprints.get("clips", "")
    if run.config.data.clients_by == "subject":
        both = pseudonyms("Subject", subjects | set(run.client_names), salt).__getitem__
        return both, both
    names_a_subject = run.config.data.clients_by in ("subject-setup", "subject-camera")
    clients = pseudonyms("Client", set(run.client_names), salt).__getitem__ if names_a_subject else str
    return clients, pseudonyms("Subject", subjects, salt).__getitem__


def pseudonyms(noun: str, names: set[str], salt: str) -> dict[str, str]:
    """A to Z, or AA, AB and so on for more than 26 names. Numbers would be taken for real ids."""
    shuffled = sorted(names, key=lambda name: hashlib.sha256(f"{salt}/{name}".encode()).digest())
    width = next(width for width in count(1) if len(ascii_uppercase) ** width >= len(names))
    codes = map("".join, product(ascii_uppercase, repeat=width))
    return {name: f"{noun} {code}" for name, code in zip(shuffled, codes, strict=False)}
