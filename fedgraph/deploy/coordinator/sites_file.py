"""`sites.json`: what a resumed coordinator needs beside the usual files of a run."""

import json
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from fedgraph.deploy.protocol import EnrolmentSettings
from fedgraph.errors import InputError
from fedgraph.files import write_text
from fedgraph.runs.folder import RunFolder, read_json


@dataclass
class SitesFile:
    """
    Attributes:
        run: The run's id.
        finished: For each site, the run's `model_digest` when that site last got its final model.
        members: The `Plan.members` of a run with secure aggregation.
        bodies: Each site's `Profile.bodies`, which those of a later site are compared with.
    """

    run: str
    terms: EnrolmentSettings
    finished: dict[str, str] = field(default_factory=dict)
    members: dict[str, Any] = field(default_factory=dict)
    bodies: dict[str, Any] = field(default_factory=dict)

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        if not folder.sites_file.exists():
            raise InputError(f"{folder.path} is not a coordinator's run. Resume it as it was started.")
        values = read_json(folder.sites_file)
        terms, later = EnrolmentSettings(**values["terms"]), ("members", "bodies")
        return cls(values["run"], terms, values["finished"], *(values.get(key, {}) for key in later))

    def write(self, folder: RunFolder) -> None:
        write_text(folder.sites_file, json.dumps({"format_version": 1, **asdict(self)}, indent=2))
