"""Transforms that show a model bones or motion instead of joints (Shi et al., arXiv:1912.06971)."""

from fedgraph.data.graph_clip import GraphClip
from fedgraph.data.transforms.streams import bones, motion
from fedgraph.transforms.base import ClipTransform


class Bones(ClipTransform):
    """Each joint minus its parent. The root, and a bone with a missing end, are zero."""

    _streams = ("joint",)

    def _apply(self, clip: GraphClip) -> GraphClip:
        return GraphClip(bones(clip.values, clip.layout), clip.layout, "bone")


class Motion(ClipTransform):
    """Each frame's change to the next. The last frame, and a change with a missing end, are zero."""

    _streams = ("joint", "bone")

    def _apply(self, clip: GraphClip) -> GraphClip:
        return GraphClip(
            motion(clip.values), clip.layout, "bone-motion" if clip.stream == "bone" else "motion"
        )
