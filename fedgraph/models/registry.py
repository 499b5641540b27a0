"""Models by name."""

from fedgraph.errors import unknown_name
from fedgraph.models.base import SkeletonModel
from fedgraph.plugins import import_class

MODELS = {
    "stgat": "fedgraph.models.stgat:STGAT",
    "freqmixformer": "fedgraph.models.freqmixformer:FreqMixFormer",
    "tcn": "fedgraph.models.tcn:TCN",
    "rom": "fedgraph.models.range_of_motion:RangeOfMotion",
    "linear": "fedgraph.models.linear:MotionLinear",
}


def model_class(name: str) -> type[SkeletonModel]:
    """The model called `name`, or the user's own as `package.module:Class`."""
    if name not in MODELS and ":" not in name:
        raise unknown_name("model", name, [*MODELS, "package.module:Class"])
    return import_class(MODELS.get(name, name), SkeletonModel)
