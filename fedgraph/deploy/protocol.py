"""The messages between the coordinator and a site.

A message is an encoded payload with the sender's `version`. The coordinator's also have a `kind`:

    enrol               `EnrolmentSettings`, the method, model and privacy settings; answered with a `Profile`
    train, ask, score   a `Plan` and a request, answered with the method's reply
    calibrate           a `Plan` and a request, answered with sums over the training clips
    finish              a `Plan`, whose run is over
    refuse              why the site cannot take part
    keys                a `Plan`; under secure aggregation, any answer has the `offers` that were asked for
    confirm, reveal     a `Plan` and the `Tally` of a secure sum, answered with a signature, or with shares
    trust               the authority of the coordinator's next certificate, answered with `trusted`
    ping                nothing; its answer shows that the site is idle

An answer may hold a `failure` instead, which is a key of `FAILURES`. The field names below are sent as keys.
"""

from dataclasses import dataclass, field
from typing import Any

from fedgraph.federation.payload import Payload, decode, encode
from fedgraph.version import __version__

#: The `data.*` keys that only a site may set, because they say which clips it holds.
SITES_OWN_KEYS = ("dataset", "path", "layout", "clients_by", "clients")

# A site sends only the key: the text of an error can name a file or a person.
FAILURES = {
    "input": "its data or its folder does not suit this run, and its own terminal says why",
    "training": "its training stopped, as it does when the loss is not finite",
    "error": "it met an error, which its own terminal shows",
    "limits": "the run gives less privacy than its site.yaml asks for, and its own terminal says how",
    "not_allowed": "its site.yaml does not allow the run's method, model or data; its own terminal says more",
    "budget": "its privacy budget is spent",
    "refused": "it refuses a request that could expose its data, and its own terminal says why",
}


@dataclass(frozen=True)
class EnrolmentSettings:
    """What a site needs to split its clips before it enrols. Messages and files hold it as `terms`.

    Attributes:
        data: The `data.*` keys that the coordinator set. A site's own take precedence.
        backend: The backend to use, unless the site chooses another.
    """

    seed: int
    data: dict[str, Any]
    backend: str


@dataclass(frozen=True)
class Profile:
    """What a site reports about its data before round 1.

    Attributes:
        layout: As `Layout.to_dict` gives it.
        preprocess: The defaults that suit its clips.
        bodies: Its typical body in round numbers, as the fields of `Bodies`, if that can be measured.
        min_contributors: The least that it asks for, or 0.
        member: Under secure aggregation, the fields of its `Member`.
    """

    dataset: str
    synthetic: bool
    layout: dict[str, Any]
    classes: list[str]
    split: str
    validation: bool
    shared_subjects: bool
    train_clips: int
    test_clips: int
    preprocess: dict[str, Any]
    backend: str
    bodies: dict[str, Any] | None = None
    min_contributors: int = 0
    member: dict[str, str] | None = None


@dataclass(frozen=True)
class Plan:
    """A run, as one site sees it. Every request carries it, so a site can rejoin at any of them.

    Attributes:
        run: The run's id, which a resumed run keeps.
        terms, config, client: The `EnrolmentSettings`, the `RunConfig` and this site's `Client`, as dicts.
        pretrained: The digest of the weights that the run starts from, unless they are random.
        members: Under secure aggregation, each site's `Profile.member`.
    """

    run: str
    terms: dict[str, Any]
    config: dict[str, Any]
    layout: dict[str, Any]
    classes: list[str]
    client: dict[str, Any]
    pretrained: str | None
    members: dict[str, Any] = field(default_factory=dict)


def encode_message(message: Payload) -> bytes:
    return encode({"version": __version__} | message)


def decode_message(content: bytes) -> Payload | None:
    """The message, or None if `content` is not one."""
    try:
        message = decode(content)
    except Exception:  # safetensors and json have errors of many types
        return None
    return message if isinstance(message, dict) and isinstance(message.get("version"), str) else None
