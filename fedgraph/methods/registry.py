"""Methods by name."""

from dataclasses import MISSING, fields

from fedgraph.errors import InputError, unknown_name
from fedgraph.methods import FedAvg, Method
from fedgraph.methods.apfl import APFL
from fedgraph.methods.centralized import Centralized
from fedgraph.methods.cf_stgat import CFSTGAT
from fedgraph.methods.ditto import Ditto
from fedgraph.methods.fedap import FedAP
from fedgraph.methods.fedbn import FedBN
from fedgraph.methods.fedclar import FedCLAR
from fedgraph.methods.fednova import FedNova
from fedgraph.methods.fedopt import FedAdam, FedAvgM, FedYogi
from fedgraph.methods.fedper import FedPer
from fedgraph.methods.fedprox import FedProx
from fedgraph.methods.fedrep import FedRep
from fedgraph.methods.ifca import IFCA
from fedgraph.methods.local import Local
from fedgraph.methods.moon import MOON
from fedgraph.methods.perfedavg import PerFedAvg
from fedgraph.methods.scaffold import SCAFFOLD
from fedgraph.plugins import import_class

METHODS: dict[str, type[Method]] = {
    "local": Local,
    "centralized": Centralized,
    "fedavg": FedAvg,
    "fedprox": FedProx,
    "moon": MOON,
    "scaffold": SCAFFOLD,
    "fednova": FedNova,
    "fedavgm": FedAvgM,
    "fedadam": FedAdam,
    "fedyogi": FedYogi,
    "fedbn": FedBN,
    "fedper": FedPer,
    "fedrep": FedRep,
    "fedap": FedAP,
    "apfl": APFL,
    "ditto": Ditto,
    "perfedavg": PerFedAvg,
    "ifca": IFCA,
    "fedclar": FedCLAR,
    "cf-stgat": CFSTGAT,
}


def method_class(name: str) -> type[Method]:
    """A built-in method, or `package.module:Class`."""
    if ":" in name:
        return _plugin_method(name)
    if name not in METHODS:
        raise unknown_name("method", name, METHODS)
    return METHODS[name]


def _plugin_method(name: str) -> type[Method]:
    found = import_class(name, Method)  # type: ignore[type-abstract]
    settings = found.Settings
    # A subclass of a dataclass passes for one even without the decorator, and its own keys are then lost.
    if "__dataclass_fields__" not in vars(settings):
        raise InputError(f"The Settings of '{name}' is not a dataclass. Put @dataclass above it.")
    for entry in fields(settings):
        if entry.default is MISSING and entry.default_factory is MISSING:
            raise InputError(f"The setting '{entry.name}' of '{name}' has no default. Give it one.")
    return found
