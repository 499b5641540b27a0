"""Holds a run to what a site has installed and allowed: nothing that arrives may name other code or data."""

import json

from fedgraph.deploy.protocol import SITES_OWN_KEYS, EnrolmentSettings
from fedgraph.deploy.provisioning.folders import SiteFolder
from fedgraph.errors import InputError


class NotAllowedError(InputError):
    """The run needs what this site's `site.yaml` does not allow."""


def check_code(folder: SiteFolder, method: str, model: str) -> None:
    """Refuse by the names alone, so that nothing is imported."""
    allow, file = folder.settings.allow, folder.settings_file
    for name in (method, model):
        if ":" in name and name not in allow.plugins:
            raise NotAllowedError(
                f"This site declines the run, which would import {name!r}. If you have installed that code "
                f"and trust it, add `allow: {{plugins: [{json.dumps(name)}]}}` to {file}, and join again."
            )
    if allow.methods is not None and method not in allow.methods:
        raise NotAllowedError(
            f"This site declines the run: its method is {method!r}, and allow.methods in {file} has "
            f"{', '.join(allow.methods) or 'none'}. Add it there, or ask the coordinator for another."
        )


def check_data(folder: SiteFolder, terms: EnrolmentSettings, own: dict[str, object]) -> None:
    """Refuse to let the coordinator choose which files are read, or which column's values are sent."""
    reserved = [*SITES_OWN_KEYS, *["target"] * (own.get("dataset") == "folder")]
    if foreign := [key for key in reserved if key in terms.data and key not in own]:
        raise NotAllowedError(
            f"The coordinator sets data.{foreign[0]}, which only this site may choose. To agree, add "
            f"`{foreign[0]}: {json.dumps(terms.data[foreign[0]])}` under `data` in {folder.settings_file}."
        )
