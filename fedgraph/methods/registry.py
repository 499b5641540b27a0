"""Methods by name."""

from fedgraph.errors import unknown_name
from fedgraph.federation.method import Method
from fedgraph.methods.apfl import APFL
from fedgraph.methods.centralized import Centralized
from fedgraph.methods.fedavg import FedAvg
from fedgraph.methods.local import Local
from fedgraph.plugins import import_class

METHODS: dict[str, type[Method]] = {
    "local": Local,
    "centralized": Centralized,
    "fedavg": FedAvg,
    "apfl": APFL,
}


def method_class(name: str) -> type[Method]:
    """A built-in method, or `package.module:Class`."""
    if ":" in name:
        return import_class(name, Method)  # type: ignore[type-abstract]
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]
