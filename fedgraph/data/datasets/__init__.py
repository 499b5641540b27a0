"""The data sets: one module or folder each."""

from importlib import import_module

from fedgraph.data.datasets.base import Dataset
from fedgraph.errors import unknown_name

# Name: (module, class). A module is imported only when its data set is asked for.
DATASETS = {
    "demo": ("demo.dataset", "Demo"),
    "mmasd": ("mmasd.dataset", "MMASD"),
    "irds": ("irds", "IRDS"),
    "kinder-gator": ("kinder_gator", "KinderGator"),
    "nw-ucla": ("nw_ucla", "NWUCLA"),
    "ntu60": ("ntu.dataset", "NTU60"),
    "ntu120": ("ntu.dataset", "NTU120"),
    "folder": ("folder.dataset", "Folder"),
}


def get_dataset(name: str) -> Dataset:
    if name not in DATASETS:
        raise unknown_name("data set", name, DATASETS)
    module, class_name = DATASETS[name]
    dataset: Dataset = getattr(import_module(f"{__name__}.{module}"), class_name)()
    return dataset
