"""Renders pages from templates, with every value escaped."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from fedgraph.report.wording import counted, megabytes, percent
from fedgraph.version import __version__


def render(template: str, **values: Any) -> str:
    environment = Environment(
        loader=PackageLoader("fedgraph.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(counted=counted, percent=percent, megabytes=megabytes)
    return environment.get_template(f"{template}.html.jinja").render(version=__version__, **values)
