"""What a run found in its data and on its machine. It is stored as `setup.json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from fedgraph import __version__
from fedgraph.federation.task import Client
from fedgraph.skeleton import Layout

FORMAT_VERSION = 1


@dataclass(frozen=True)
class Setup:
    """With the configuration and a checkpoint, all that is needed to use a run without its data.

    Attributes:
        clients: With the clips that each really holds, even if the method pools them.
        fingerprints: Digests of the run's inputs, by name. A resumed run must find the same.
        fallback_reason: Why the fused kernel was not used, if it was wanted.
        own_classes: Under `train.own_classes`, the classes that each client trains on.
    """

    layout: Layout
    classes: list[str]
    clients: list[Client]
    synthetic: bool
    fingerprints: dict[str, str]
    backend: str
    fallback_reason: str | None
    scored_with: str
    unseen_scored_with: str
    own_classes: dict[str, list[int]] = field(default_factory=dict)
    version: str = __version__

    def to_dict(self) -> dict[str, Any]:
        return {"format_version": FORMAT_VERSION, **asdict(self), "layout": self.layout.to_dict()}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        fields = {key: value for key, value in values.items() if key != "format_version"}
        fields["layout"] = Layout.from_dict(values["layout"])
        fields["clients"] = [Client(**client) for client in values["clients"]]
        return cls(**fields)
