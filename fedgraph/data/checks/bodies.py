"""Compares the up axis, unit and proportions of bodies: between sites, and between a clip and a run."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple, Self, TypeVar

import numpy as np

from fedgraph.data.arrays import Floats
from fedgraph.data.body.measurements import measure_body, nearest_axis
from fedgraph.data.formats.common.finishing import METRES
from fedgraph.data.notices import Notice
from fedgraph.data.transforms.axes import turning
from fedgraph.skeleton import Layout

Item = TypeVar("Item")

_PROPORTIONS = {"shoulders": ("shoulders",), "arms": ("upper_arm", "forearm"), "legs": ("thigh", "shin")}
# How far bodies may differ: an angle in radians, and otherwise the logarithm of a ratio. Across the sites
# and cameras of IRDS, Kinder-Gator and NW-UCLA, torsos differ by a factor of up to 1.7, shoulders by 1.3,
# arms by 1.4 and legs by 1.5. Fractions of a 16:9 picture change the shoulders by up to 1.8.
_FACTORS = {"torso": 5, "shoulders": 1.45, "arms": 1.6, "legs": 1.7}
_LIMITS = {"up": math.radians(60), **{name: math.log(factor) for name, factor in _FACTORS.items()}}
# An adult's lengths. They only decide which of two sites is the unusual one.
_ADULT = {"torso": 0.45, "shoulders": 0.75, "arms": 1.1, "legs": 1.7}


class _Remedies(NamedTuple):
    up: str
    unit: str
    size: str
    layout: str


_IN_MANIFEST = _Remedies(
    "write {} in the manifest's `up` column for its rows",
    "write {} in the manifest's `length_unit` column for its rows",
    "the manifest's `width` and `height` columns",
    "the manifest's `layout` column",
)
_AS_OPTIONS = _Remedies("pass --up={}", "pass --length-unit {}", "--picture-size", "--layout")


@dataclass(frozen=True)
class Bodies:
    """The typical body of some clips.

    Attributes:
        direction: From the hips to the shoulders, once the layout's up axis is turned onto y.
        lengths: `torso` in the clips' unit, and `shoulders`, `arms` and `legs` as shares of it.
        is_flat: Whether the clips are 2D, so that their unit is that of a picture.
        spread: For each measure, the distance from the typical body that 98% of the clips are within.
    """

    direction: list[float]
    lengths: dict[str, float]
    is_flat: bool
    spread: dict[str, float] = field(default_factory=dict)

    @classmethod
    def measure(cls, clips: Iterable[Floats], layout: Layout) -> Self | None:
        """Of each clip's main person. None if no clip shows both the hips and the shoulders."""
        each = [body for clip in clips if len(clip) and (body := cls._of_person(clip[0], layout))]
        if not each:
            return None
        names = sorted({name for body in each for name in body.lengths})
        typical = cls(
            np.median([body.direction for body in each], axis=0).tolist(),
            {name: float(np.median([b.lengths[name] for b in each if name in b.lengths])) for name in names},
            2 * sum(body.is_flat for body in each) > len(each),
        )
        distances = [typical.distances(body) for body in each]
        for name in ("up", *names):
            typical.spread[name] = float(np.percentile([apart.get(name, 0) for apart in distances], 98))
        return typical

    @classmethod
    def _of_person(cls, poses: Floats, layout: Layout) -> Self | None:
        body = measure_body(poses, layout)
        if body is None:
            return None
        lengths = {"torso": body.torso}
        for name, parts in _PROPORTIONS.items():
            if all(body.proportions.get(part, 0) > 0 for part in parts):
                lengths[name] = sum(body.proportions[part] for part in parts)
        direction = np.array(body.direction) @ turning(layout.up, "y")
        return cls(direction.tolist(), lengths, not (np.abs(poses[..., 2]) > 0).any())

    def distances(self, other: "Bodies") -> dict[str, float]:
        """In each measure that both have, as in `_LIMITS`. Pixels are not compared with metres."""
        names = [name for name in self.lengths if name in other.lengths]
        ratios = {name: abs(math.log(self.lengths[name]) - math.log(other.lengths[name])) for name in names}
        if self.is_flat != other.is_flat:
            del ratios["torso"]
        sine = np.linalg.norm(np.cross(self.direction, other.direction))
        return {"up": math.atan2(sine, np.dot(self.direction, other.direction)), **ratios}

    def rounded(self) -> "Bodies":
        """Coarse enough to leave a site: the torso to one digit, and the others to a tenth."""
        lengths = {name: max(round(value, 1), 0.1) for name, value in self.lengths.items()}
        lengths["torso"] = float(f"{self.lengths['torso']:.0e}")
        return Bodies([round(value, 1) for value in self.direction], lengths, self.is_flat)


def evenly_spaced(items: Sequence[Item], count: int) -> Sequence[Item]:
    """Up to `count` of the items, for measuring."""
    return items[:: max(-(-len(items) // count), 1)]


def check_sites(
    sites: Mapping[str, Bodies], ups: Mapping[str, str], noun: str = "site"
) -> Iterator[tuple[str, Notice]]:
    """Each site that disagrees with the most typical one, and its warning.

    Args:
        ups: The axis that each site's files were taken to have up.
        noun: `site` or `subject`. A subject's few clips do not show proportions, so those are not compared.
    """
    measures = list(_LIMITS) if noun == "site" else ["up", "torso"]
    usual = {(name, flat): _most_typical(sites, name, flat) for name in measures for flat in (False, True)}
    for site, bodies in sites.items():
        others = {name: usual[name, bodies.is_flat] or site for name in measures}
        odd = [
            name for name in measures if bodies.distances(sites[others[name]]).get(name, 0) > _LIMITS[name]
        ]
        for measure in _one_proportion(odd):
            other = others[measure]
            kind, text = _explain(measure, bodies, sites[other], ups[site], f"{noun} '{other}'", _IN_MANIFEST)
            yield site, Notice(kind, f"The {noun} '{site}' {text}")


def check_clip(clip: Floats, layout: Layout, name: str, file_up: str, run: Bodies) -> Iterator[Notice]:
    """A warning for each way in which a clip lies well outside a run's training clips."""
    body = Bodies.measure([clip], layout)
    if body is None:
        return
    # One clip's proportions vary with the view, so they are judged only against a known spread.
    spread = {"up": 0.0, "torso": 0.0} | run.spread
    apart = body.distances(run)
    if body.lengths.get("shoulders", 0) < run.lengths.get("shoulders", 0):
        apart.pop("shoulders", None)  # Someone who is seen from the side has narrow shoulders, even in 3D.
    odd = [
        measure
        for measure, limit in _LIMITS.items()
        if apart.get(measure, 0) > max(limit, spread.get(measure, math.inf) + limit / 2)
    ]
    for measure in _one_proportion(odd):
        kind, text = _explain(measure, body, run, file_up, "the training clips", _AS_OPTIONS)
        yield Notice(kind, f"{name} {text}", name)


def _most_typical(sites: Mapping[str, Bodies], measure: str, is_flat: bool) -> str | None:
    """The most upright site, or the one with the median length. Of two, the one more like an adult."""
    if measure == "up":
        return max(sites, key=lambda site: sites[site].direction[1], default=None)
    logs = {
        site: math.log(bodies.lengths[measure] / _ADULT[measure])
        for site, bodies in sites.items()
        if measure in bodies.lengths and (measure != "torso" or bodies.is_flat == is_flat)
    }
    ordered = sorted(logs, key=logs.__getitem__)
    middle = ordered[(len(ordered) - 1) // 2 : len(ordered) // 2 + 1]
    # In a picture, larger numbers are pixels, and smaller ones are fractions that need its size.
    is_picture = measure == "torso" and is_flat
    return min(middle, key=lambda site: -logs[site] if is_picture else abs(logs[site]), default=None)


def _one_proportion(measures: list[str]) -> list[str]:
    """The measures with only the first of the proportions, since all have the same remedy."""
    first = next((measure for measure in measures if measure in _PROPORTIONS), None)
    return [measure for measure in measures if measure not in _PROPORTIONS or measure == first]


def _explain(
    measure: str, found: Bodies, usual: Bodies, file_up: str, others: str, how: _Remedies
) -> tuple[str, str]:
    """The kind of a warning, and its text after the name of the site or the clip."""
    if measure == "up":
        axis = nearest_axis(np.array(found.direction) @ turning("y", file_up))
        angle = math.degrees(found.distances(usual)["up"])
        return "up_axis", (
            f"has bodies that point along {axis}, at {angle:.0f} degrees to {others}. "
            f"Unless people really were that way up, {how.up.format(axis)}."
        )
    ours, theirs = found.lengths[measure], usual.lengths[measure]
    if measure != "torso":
        return "proportions", (
            f"has {measure} that measure {ours:.2f} of the torso, against {theirs:.2f} in {others}. "
            f"If x and y are fractions of a picture, give its size with {how.size}. "
            f"Otherwise look at a clip with `fedgraph data show`, and correct {how.layout}."
        )
    unit = min(METRES, key=lambda unit: abs(math.log(ours * METRES[unit] / _ADULT["torso"])))
    if found.is_flat:
        remedy = f"If x and y are fractions of a picture, give its size with {how.size}."
    elif abs(math.log(ours * METRES[unit] / theirs)) < _LIMITS["torso"]:
        remedy = f"To convert to metres, {how.unit.format(unit)}."
    else:
        remedy = "Convert the files to one unit."
    return "units", (
        f"has another unit: a torso measures {ours:.3g}, against {theirs:.3g} in {others}. {remedy} "
        "The unit matters only if preprocess.normalise is centre or none."
    )
