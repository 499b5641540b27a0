"""From recordings on disk to PyG batches."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedgraph.data.formats.detection import read_recording
    from fedgraph.data.graph import SkeletonGraph
    from fedgraph.data.skeleton_dataset import SkeletonDataset

__all__ = ["SkeletonDataset", "SkeletonGraph", "read_recording"]


def __getattr__(name: str) -> Any:
    # PyG takes seconds to import, and reading or inspecting a data set does not need it.
    if name == "SkeletonGraph":
        from fedgraph.data.graph import SkeletonGraph

        return SkeletonGraph
    if name == "SkeletonDataset":
        from fedgraph.data.skeleton_dataset import SkeletonDataset

        return SkeletonDataset
    if name == "read_recording":
        from fedgraph.data.formats.detection import read_recording

        return read_recording
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
