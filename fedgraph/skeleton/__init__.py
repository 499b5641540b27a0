"""Joint layouts: names, bones and hop distances."""

from fedgraph.skeleton.catalogue import LayoutLike as LayoutLike
from fedgraph.skeleton.catalogue import get_layout
from fedgraph.skeleton.layout import Layout

__all__ = ["Layout", "get_layout"]
