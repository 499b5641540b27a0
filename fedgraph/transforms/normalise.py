"""Transforms that remove where a person stands, their size, and what differs between cameras."""

from dataclasses import replace
from functools import lru_cache

from fedgraph.data.graph_clip import GraphClip
from fedgraph.data.transforms import normalise
from fedgraph.data.transforms.persons import persons_seen
from fedgraph.skeleton import Layout
from fedgraph.transforms.base import ClipTransform, checked


class Normalise(ClipTransform):
    """Centres a clip, and scales and turns it, as `preprocess.normalise` does.

    Args:
        mode: `scale` puts the root joint's median place at the origin, makes the torso one unit long and
            brings up onto y. `facing` also turns the shoulders onto x. `centre` is FreqMixFormer's, `view`
            is STGAT's, and `none` changes nothing.
        per_person: Normalise each person alone, and not all of them by the first.
    """

    _streams = ("joint",)

    def __init__(self, mode: str = "scale", per_person: bool = False) -> None:
        self.mode: str = checked("normalise", mode)
        self.per_person: bool = checked("per_person", per_person)

    def _apply(self, clip: GraphClip) -> GraphClip:
        find_maps, layout = normaliser(self.mode, clip.layout)
        probes = normalise.probe_frames(clip.values, persons_seen(clip.values))[None]
        maps = find_maps.of_clips(probes if self.per_person else normalise.first_person(probes))
        return GraphClip(normalise.apply_maps(clip.values[None], *maps)[0], layout)


class DropDepth(ClipTransform):
    """Sets z to zero, so that 2D and 3D recordings look alike, as `preprocess.flat` does. It goes first."""

    def _apply(self, clip: GraphClip) -> GraphClip:
        clip.values[..., 2] *= 0
        return clip


@lru_cache(maxsize=16)
def normaliser(mode: str, layout: Layout) -> tuple[normalise.Normalise, Layout]:
    """Also the layout of its results, which says their vertical axis."""
    find_maps = normalise.Normalise(mode, layout)
    return find_maps, layout if mode == "none" else replace(layout, up="xyz"[find_maps.vertical_axis])
