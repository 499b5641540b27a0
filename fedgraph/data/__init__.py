"""From recordings on disk to PyG batches."""

from fedgraph.data.graph import SkeletonGraph

__all__ = ["SkeletonGraph"]
