"""From recordings on disk to PyG batches."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fedgraph.data.graph import SkeletonGraph

__all__ = ["SkeletonGraph"]


def __getattr__(name: str) -> Any:
    # PyG takes seconds to import, and reading or inspecting a data set does not need it.
    if name == "SkeletonGraph":
        from fedgraph.data.graph import SkeletonGraph

        return SkeletonGraph
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
