"""What a predictor knows of its model besides the weights, and how an ONNX file's metadata holds it."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Self

from fedgraph.config.data import DataConfig
from fedgraph.data.checks.bodies import Bodies
from fedgraph.data.single_clip import fills_gaps
from fedgraph.data.transforms.gaps import MAX_GAP
from fedgraph.errors import InputError
from fedgraph.federation.calibration.measures import Limits
from fedgraph.skeleton import Layout

FORMAT_VERSION = 1


@dataclass(frozen=True, kw_only=True)
class ModelDescription:
    """It is stored in exported files, so a new field needs a default, and none may hold a path.

    Attributes:
        model: The network's name.
        client: The client whose personal model it is, or None.
        allowed: The classes that it may answer, by index.
        sources: The layouts that joints without names are taken to be in.
        dataset, rank_people: The keys of the run's `data` section that decide how a file is read.
        persons, flat: As in the run's `preprocess` section.
        bodies: The training clips' typical body, if it is known.
        temperature, limits: Its calibration. Without one, they are 1 and None.
    """

    model: str
    client: str | None
    model_digest: str | None
    synthetic: bool
    classes: list[str]
    allowed: list[int]
    layout: Layout
    sources: list[Layout]
    dataset: str
    rank_people: str
    persons: int
    flat: bool
    bodies: Bodies | None
    temperature: float
    limits: Limits | None

    @property
    def data(self) -> DataConfig:
        return DataConfig(dataset=self.dataset, rank_people=self.rank_people)

    @property
    def max_gap(self) -> int:
        """The longest gap that is filled, in frames."""
        return MAX_GAP if fills_gaps(self.data) else 0

    def to_metadata(self) -> dict[str, str]:
        """The key `fedgraph` holds all fields. The others are for any program."""
        return {
            "classes": json.dumps(self.classes),
            "layout": self.layout.name,
            "joints": json.dumps(self.layout.joints),
            "up": self.layout.up,
            "model_digest": self.model_digest or "",
            "synthetic": json.dumps(self.synthetic),
            "calibrated": json.dumps(self.limits is not None),
            "fedgraph": json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}),
        }

    @classmethod
    def from_metadata(cls, metadata: Mapping[str, str], name: str) -> Self:
        """The inverse of `to_metadata`. Errors call the file `name`."""
        try:
            fields = json.loads(metadata["fedgraph"])
            if (version := fields.pop("format_version")) == FORMAT_VERSION:
                fields["layout"] = Layout.from_dict(fields["layout"])
                fields["sources"] = [Layout.from_dict(layout) for layout in fields["sources"]]
                fields["bodies"] = fields["bodies"] and Bodies(**fields["bodies"])
                return cls(**fields)
        except (AttributeError, KeyError, TypeError, ValueError) as error:
            raise InputError(
                f"{name} lacks the metadata that `fedgraph export` writes, or it has been edited. "
                "Export the run again, and use that file as it is."
            ) from error
        raise InputError(
            f"{name} has format {version}, and this fedgraph reads format {FORMAT_VERSION}. Upgrade fedgraph."
        )
