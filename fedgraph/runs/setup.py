"""What a run found in its data and on its machine. It is stored as `setup.json`."""

from dataclasses import asdict, dataclass, field
from typing import Any, Self

from fedgraph.data.checks.bodies import Bodies
from fedgraph.data.notices import Notice
from fedgraph.data.subjects import SubjectUse
from fedgraph.skeleton import Layout
from fedgraph.training.client import Client
from fedgraph.version import __version__

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class DataDescription:
    """What a run needs to know of its data, whether the clips are here or at other sites.

    Attributes:
        clients: With the clips that each really holds, even if the method pools them.
        fingerprints: Digests of the run's inputs, by name. A resumed run must find the same.
        own_classes: Under `train.own_classes`, the classes that each client trains on.
        shared_subjects: Whether someone is in both the training and the held-out clips.
        file_layouts: The layouts of a folder's files. `predict` uses them for files that name none.
        bodies: The training clips' typical body, which `predict` compares a clip with. Old runs lack it.
        duplicates: The held-out clips that are identical to a training clip, by index. None where that is
            unknown: at the coordinator of real sites, and in a run of release 0.1.0.
        warnings: Those about the data. They may name files and subjects, so they stay where the clips are.
        subjects: Whose clips the run uses. None at the coordinator of real sites, and in release 0.1.0.
        real_sites: Whether the run is that of a coordinator or a site, and no simulation.
        counts_withheld: Whether the sites kept their numbers of clips secret. `clients` then has 1 for each.
    """

    layout: Layout
    classes: list[str]
    clients: list[Client]
    synthetic: bool
    fingerprints: dict[str, str] = field(default_factory=dict)
    own_classes: dict[str, list[int]] = field(default_factory=dict)
    shared_subjects: bool = False
    file_layouts: list[Layout] = field(default_factory=list)
    bodies: Bodies | None = None
    duplicates: list[int] | None = None
    warnings: list[Notice] = field(default_factory=list)
    subjects: list[SubjectUse] | None = None
    real_sites: bool = False
    counts_withheld: bool = False


@dataclass(frozen=True, kw_only=True)
class Setup(DataDescription):
    """With the configuration and a checkpoint, all that is needed to use a run without its data.

    Attributes:
        fallback_reason: Why the fused kernel was not used, if it was wanted.
        libraries: The versions of Python and of the libraries that compute. Release 0.1.0 recorded none.
    """

    backend: str
    fallback_reason: str | None
    scored_with: str
    unseen_scored_with: str
    version: str = __version__
    libraries: dict[str, str] = field(default_factory=dict)

    def to_dict(self) -> dict[str, Any]:
        layouts = {"layout": self.layout.to_dict(), "file_layouts": [*map(Layout.to_dict, self.file_layouts)]}
        return {"format_version": FORMAT_VERSION, **asdict(self), **layouts}

    @classmethod
    def from_dict(cls, values: dict[str, Any]) -> Self:
        fields = {key: value for key, value in values.items() if key != "format_version"}
        fields["layout"] = Layout.from_dict(values["layout"])
        fields["file_layouts"] = [Layout.from_dict(layout) for layout in values.get("file_layouts", ())]
        fields["clients"] = [Client(**client) for client in values["clients"]]
        fields["bodies"] = Bodies(**values["bodies"]) if values.get("bodies") else None
        fields["warnings"] = [Notice(**warning) for warning in values.get("warnings", ())]
        fields["subjects"] = [SubjectUse(**use) for use in values.get("subjects") or ()] or None
        return cls(**fields)
